package infer

import "slices"

const (
	// manyNamed is how many first words that may be names show a place to hold free text.
	manyNamed = 5
	// manyAlike is how many steps with the same word behind them are values. A thin one counts twice.
	manyAlike = 16
	// manyThin is how many steps of a key or two each are values, whatever their words.
	manyThin = 48
	// manySteps is more than the fixed steps that programs put in one place.
	manySteps = 128
)

// crowd is what stands at one place. A step runs from there to the next slash or
// the end of the field, and its head is its first word.
type crowd struct {
	steps, heads map[string]*count
	// sharers has, for each word, the steps that it stands behind.
	sharers map[string]map[*count]bool
	// texts runs parallel to the clusters.
	texts []stretch
}

// count is what has been seen of a step, or of the steps with one first word.
type count struct {
	keys, steps int
	// named says that a step may hold a name, and thin that a first word starts a thin step.
	named, thin bool
}

func counted(counts map[string]*count, parts []part) *count {
	text := textOf(parts)
	if counts[text] == nil {
		counts[text] = &count{}
	}
	return counts[text]
}

// stretch is the parts of a cluster, from some place to end, that may be one value.
type stretch struct {
	*cluster
	at, end    int
	step, head *count
	// next is the common word behind the step.
	next string
}

// foldCrowd puts one variable in the place of text that comes in many shapes,
// such as slugs, search terms, paths and URLs.
func foldCrowd(clusters []*cluster, at int) {
	if len(clusters) < 2 {
		return
	}
	c, leading := gather(clusters, at), at == leadingWord(clusters[0].parts)
	free, alike := c.free(leading), map[string]int{}
	for next, steps := range c.sharers {
		for step := range steps {
			alike[next]++
			if step.keys < proof {
				alike[next]++
			}
		}
	}
	enough := manyAlike
	if followsActor(clusters[0].parts, at) {
		enough /= 3
	}
	shared := func(s stretch) bool { return !leading && alike[s.next] >= enough && len(c.heads)*4 >= enough }
	// A step that is a value in most of its keys is one in all.
	votes := map[*count]int{}
	for _, s := range c.texts {
		if votes[s.step]--; shared(s) {
			votes[s.step] += 2
		}
	}
	var members []stretch
	for _, s := range c.texts {
		first := &s.parts[at]
		// A word that starts a good share of the steps is their prefix, as in "presence_<name>".
		prefix := first.role == word && s.head.steps >= manyNamed && s.head.steps*8 >= len(c.steps)
		odd := s.step.named || (s.step.keys < proof && (s.stepEnd(at) > at+1 || len(c.heads) >= manyThin))
		if leading {
			odd = first.holds&name != 0 || (first.role != variable && s.head.keys < proof)
		}
		if !prefix && (shared(s) || votes[s.step] >= 0 || (free && odd)) {
			members = append(members, s)
		}
	}
	foldToAnchors(members)
}

func gather(clusters []*cluster, at int) *crowd {
	c := &crowd{steps: map[string]*count{}, heads: map[string]*count{}, sharers: map[string]map[*count]bool{}}
	for _, member := range clusters {
		end, stepEnd := member.fieldEnd(at), member.stepEnd(at)
		if stepEnd == at || holdings(member.parts[at:end])&anything != 0 {
			continue
		}
		step := member.parts[at:stepEnd]
		s := stretch{member, at, end, counted(c.steps, step), counted(c.heads, step[:1]), member.wordBehind(stepEnd)}
		if s.step.keys == 0 {
			s.head.steps++
		}
		s.step.keys += len(member.keys)
		s.head.keys += len(member.keys)
		s.step.named = slices.ContainsFunc(step, part.mayBeName)
		if s.next != "" {
			if c.sharers[s.next] == nil {
				c.sharers[s.next] = map[*count]bool{}
			}
			c.sharers[s.next][s.step] = true
		}
		c.texts = append(c.texts, s)
	}
	return c
}

// free reports whether the steps are more, or odder, than a programmer's.
func (c *crowd) free(leading bool) bool {
	var names, thin, namedSteps int
	for _, s := range c.texts {
		first := s.parts[s.at]
		if first.holds&name != 0 {
			names += len(s.groups)
		}
		if s.step.keys < proof && !s.head.thin {
			s.head.thin = true
			thin++
			if first.role == unknown {
				names++
			}
		}
	}
	for _, step := range c.steps {
		if step.named {
			namedSteps++
		}
	}
	if leading {
		return names >= manyAlike || thin >= manyThin
	}
	return (names >= manyNamed && names*4 >= len(c.heads)) || (thin >= manyThin && thin*2 >= len(c.heads)) ||
		(len(c.heads) >= manyAlike && len(c.steps) >= manySteps && namedSteps*5 >= len(c.steps))
}

// foldScraps folds what is left of free text that starts in a few ways only, as
// host names do, so that no one place had a crowd.
func foldScraps(clusters []*cluster, at int) {
	if len(clusters) <= manyNamed || at == leadingWord(clusters[0].parts) {
		return
	}
	// A thin field with a name among its words counts thrice.
	fields, evidence := map[string]bool{}, 0
	scraps := slices.DeleteFunc(gather(clusters, at).texts, func(s stretch) bool {
		field := s.parts[at:s.end]
		named := slices.ContainsFunc(field, part.mayBeName)
		scrap := (s.step.keys < proof && len(field) > 3) || (named && len(field) > 1 && s.thin()) ||
			(s.step.named && s.stepEnd(at) > at+1 && len(s.groups) < established)
		if text := textOf(field); scrap && !fields[text] {
			if fields[text], evidence = true, evidence+1; named && s.thin() {
				evidence += 2
			}
		}
		return !scrap
	})
	if evidence >= manyAlike && len(scraps)*2 >= len(clusters) {
		foldToAnchors(scraps)
	}
}

// foldTails folds clusters that share a prefix, and little else.
func foldTails(clusters []*cluster, at int) {
	var flood *cluster // the one that took the keys for which there was no group
	thin := 0
	for _, c := range clusters {
		if c.thin() {
			thin++
		}
		if c.flooded && at > 0 && len(c.parts) == at+1 {
			flood = c
		}
	}
	for _, c := range clusters {
		// Free text that overflowed has been folded in part already.
		spilt := flood != nil && holdings(c.parts[at:])&(name|token|anything) != 0 && (len(c.parts) == at+1 || c.added <= flood.added)
		if spilt || (c.thin() && thin >= manySteps) {
			c.fold(at, len(c.parts), anything|colons)
		}
	}
}
