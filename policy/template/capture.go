package template

// Capture returns the part of the key that each placeholder stands for. Where
// the key can be split in several ways, earlier placeholders take the most.
func (t *Template) Capture(key []byte) (map[string][]byte, bool) {
	// ends[i][at] is where part i ends if it starts at key[at] and the parts
	// after it match the rest; 0 if they cannot.
	ends := make([][]int, len(t.Parts)+1)
	ends[len(t.Parts)] = make([]int, len(key)+1)
	ends[len(t.Parts)][len(key)] = len(key)
	for i := len(t.Parts) - 1; i >= 0; i-- {
		ends[i] = t.Parts[i].ends(key, ends[i+1])
	}
	if ends[0][0] == 0 {
		return nil, false
	}
	values := map[string][]byte{}
	at := 0
	for i, part := range t.Parts {
		if part.Kind != Literal {
			values[part.Name] = key[at:ends[i][at]]
		}
		at = ends[i][at]
	}
	return values, true
}

// ends gives, for each place where the part may start, its furthest end at
// which the next part has an end too.
func (p Part) ends(key []byte, next []int) []int {
	run, open := runs[p.Kind]
	spellings := p.spellings()
	furthest, ends := make([]int, len(key)+2), make([]int, len(key)+1)
	for at := len(key); at >= 0; at-- {
		if next[at] != 0 {
			furthest[at] = at
		}
		if open && at < len(key) && run.has(key[at]) {
			furthest[at] = max(furthest[at], furthest[at+1])
		}
		for _, spelling := range spellings {
			if startsWith(key[at:], spelling) {
				ends[at] = max(ends[at], furthest[at+len(spelling)])
			}
		}
	}
	return ends
}

func startsWith(key []byte, spelling []class) bool {
	for i, c := range spelling {
		if i == len(key) || !c.has(key[i]) {
			return false
		}
	}
	return true
}
