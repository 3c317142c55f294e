package infer

import (
	_ "embed"
	"strings"
	"sync"
)

var (
	//go:embed words.txt
	wordList string
	//go:embed people.txt
	peopleList string
)

// sense is what is known of a lower-case word.
type sense uint8

const (
	// common is a word that keys are built from.
	common sense = 1 << iota
	// person is a given name.
	person
	// entity is a thing with ids, which lends its name to a placeholder.
	entity
	// actor is a word that somebody's name tends to follow.
	actor
	// topLevel is the last label of many domains.
	topLevel
	// mailbox is a key's first word that may also be the start of an e-mail address.
	mailbox
)

const (
	entities = `account agent article asset author batch booking campaign cart category channel chat client comment
		company conn connection conversation course customer device doc document driver event file game group guild
		image invoice issue item job lobby match merchant message node order org page payment player post product
		project request room run sensor server session shard shop sku store target task team tenant thread ticket topic
		trace transaction trip upload user vehicle video worker workflow workspace`
	actors = `account author by customer employee from handle login member nick nickname org owner patient person
		player profile student tenant to user username usr`
	topLevels = `ai app biz ca co com de dev edu es eu example fr gov in info invalid io it jp local me net nl org ru test uk us xyz`
)

// longestWord is the most letters that a word may have. A longer run is a token.
const longestWord = 24

var vocabulary = sync.OnceValue(func() map[string]sense {
	senses := make(map[string]sense, 1<<14)
	for word := range listed(wordList) {
		for _, form := range forms(word) {
			senses[form] = common
		}
	}
	for word := range listed(peopleList) {
		senses[word] = person
	}
	for list, meaning := range map[string]sense{entities: entity, actors: actor} {
		for word := range strings.FieldsSeq(list) {
			senses[word] |= meaning
			senses[word+"s"] |= meaning
		}
	}
	for word := range strings.FieldsSeq(topLevels) {
		senses[word] |= topLevel
	}
	return senses
})

func listed(list string) func(func(string) bool) {
	for strings.HasPrefix(list, "#") {
		_, list, _ = strings.Cut(list, "\n")
	}
	return strings.FieldsSeq(list)
}

// forms inflects a word roughly: a form that English lacks does no harm.
func forms(word string) []string {
	stem, last := word[:len(word)-1], word[len(word)-1:]
	all := []string{word, word + "s"}
	inflect := func(stem string) { all = append(all, stem+"ed", stem+"ing", stem+"ings", stem+"er", stem+"ers") }
	switch last {
	case "e":
		inflect(stem)
	case "y":
		all = append(all, stem+"ies", stem+"ied", stem+"ier")
		inflect(word)
	case "s", "x", "h":
		all = append(all, word+"es")
		inflect(word)
	case "b", "g", "l", "m", "n", "p", "t":
		inflect(word + last)
		inflect(word)
	default:
		inflect(word)
	}
	return all
}

// senseOf looks up letters and digits in any case.
func senseOf(word []byte) sense {
	var buffer [longestWord]byte
	return vocabulary()[string(lower(&buffer, word))]
}

// lower returns the word in lower case, or nothing if it is too long to be one.
func lower(buffer *[longestWord]byte, word []byte) []byte {
	if len(word) > len(buffer) {
		return nil
	}
	for i, c := range word {
		buffer[i] = c | 0x20
	}
	return buffer[:len(word)]
}

// isCompound reports whether the letters are two common words, as in
// "ratelimit", or one with a usual affix, as in "userid".
func isCompound(word []byte) bool {
	var buffer [longestWord]byte
	word, senses := lower(&buffer, word), vocabulary()
	for cut := 2; cut <= len(word)-2; cut++ {
		head, tail := string(word[:cut]), word[cut:]
		if head != "un" && head != "re" && head != "my" && (cut == 2 || senses[head]&common == 0) {
			continue
		}
		if string(tail) == "id" || (len(tail) > 2 && senses[string(tail)]&common != 0) {
			return true
		}
	}
	return false
}
