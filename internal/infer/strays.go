package infer

import (
	"cmp"
	"slices"
)

// rarely is how many times rarer than a variable its odd values are.
const rarely = 20

// mostHosts bounds the templates that one shape is tried against.
const mostHosts = 64

// foldStrays takes for one more value of a variable what stands in its place: the
// user "admin", a slug of common words, or a token that happens to hold a word.
func foldStrays(clusters []*cluster, at int) {
	hosts := slices.DeleteFunc(slices.Clone(clusters), func(c *cluster) bool { return !c.parts[at].open() || c.thin() })
	if len(hosts) == 0 {
		return
	}
	slices.SortStableFunc(hosts, func(a, b *cluster) int { return cmp.Compare(b.added, a.added) })
	hosts = hosts[:min(len(hosts), mostHosts)]
	slices.SortFunc(hosts, narrowerFirst)
	homeOf := func(c *cluster, among []*cluster) *cluster {
		i := slices.IndexFunc(among, func(host *cluster) bool { return host != c && covers(host.parts[at:], c.parts[at:]) })
		if i < 0 || !c.straysFrom(among[i], at) {
			return nil
		}
		return among[i]
	}
	for i := len(hosts) - 1; i >= 0; i-- {
		if homeOf(hosts[i], hosts[i+1:]) != nil {
			hosts = slices.Delete(hosts, i, i+1)
		}
	}
	// A step that is a name in most of its keys is one also in those that nobody else has.
	votes := map[string]int{}
	var left []*cluster
	for _, c := range clusters {
		step := textOf(c.parts[at:c.stepEnd(at)])
		if home := homeOf(c, hosts); home == nil || slices.Contains(hosts, c) {
			votes[step]--
			left = append(left, c)
		} else if c.parts, c.folded = append(c.parts[:at], home.parts[at:]...), true; home.wordBehind(at+1) != "" {
			votes[step]++
		}
	}
	for _, c := range left {
		if step := c.parts[at:c.stepEnd(at)]; len(step) > 0 && holdings(step) == 0 && votes[textOf(step)] >= 0 {
			c.fold(at, at+len(step), name)
		}
	}
}

// straysFrom reports whether a shape that the host covers lacks the evidence to be a template itself.
func (s *shape) straysFrom(host *cluster, at int) bool {
	rare := s.added*rarely <= host.added
	own, theirs := s.variables(), host.variables()
	switch {
	case host.parts[at].holds&token != 0 && own >= theirs && (rare || s.thin()) && !hasWord(s.parts[at:s.fieldEnd(at)]):
		return true
	case host.parts[at].holds&name == 0:
		return own >= theirs && (s.thin() || (rare && len(s.keys) < plenty))
	case at == leadingWord(host.parts) && host.wordBehind(at+1) == "":
		// Nothing but its first word says what such a key is.
		return len(host.groups) > fewNamespaces && (s.thin() || (rare && holdings(s.parts)&name != 0))
	case s.thin():
		return true
	case s.parts[at].open() && s.stepEnd(at) == at+1, s.ids() > host.ids():
		return rare && len(s.keys) < plenty
	case host.wordBehind(at+1) != "":
		return true
	}
	// Given names all share one group, so the keys count as well as the groups.
	return s.added*proof <= host.added || (len(host.groups) >= manyNamed && s.added <= host.added)
}

func (s *shape) variables() (n int) {
	for _, p := range s.parts {
		if p.role == variable {
			n++
		}
	}
	return n
}

// ids counts the steps that are an id and no more.
func (s *shape) ids() (n int) {
	for i, p := range s.parts {
		if p.role == variable && !p.open() && (i == 0 || s.parts[i-1].endsStep()) && s.stepEnd(i) == i+1 {
			n++
		}
	}
	return n
}

// covers reports whether wide matches every key that narrow does, with its names and
// tokens taking any text within a field. It never goes back past the last of those.
func covers(wide, narrow []part) bool {
	w, n, lastW, lastN := 0, 0, -1, 0
	for n < len(narrow) {
		switch {
		case w < len(wide) && wide[w].takes(&narrow[n]):
			if w, n = w+1, n+1; wide[w-1].open() {
				lastW, lastN = w, n
			}
		case lastW >= 0 && wide[lastW-1].takes(&narrow[lastN]):
			lastN++
			w, n = lastW, lastN
		default:
			return false
		}
	}
	return w == len(wide)
}

func (p *part) takes(other *part) bool {
	if p.role != variable {
		return string(p.text) == string(other.text)
	}
	return other.holds&^p.holds&colons == 0 && (other.role == variable || (p.open() && !other.endsField()))
}
