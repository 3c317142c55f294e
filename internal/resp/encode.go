package resp

import "github.com/tidwall/redcon"

// AppendCommand appends the words as one command.
func AppendCommand(dst []byte, words [][]byte) []byte {
	dst = redcon.AppendArray(dst, len(words))
	for _, word := range words {
		dst = redcon.AppendBulk(dst, word)
	}
	return dst
}

// Encode returns the words as one command.
func Encode(words ...string) []byte {
	dst := redcon.AppendArray(nil, len(words))
	for _, word := range words {
		dst = redcon.AppendBulkString(dst, word)
	}
	return dst
}

// Decode splits bytes that hold whole commands.
func Decode(raw []byte) (commands []Command) {
	var parser Parser
	for {
		words, canonical, used, _ := parser.Next(raw, nil)
		if used == 0 {
			return commands
		}
		commands, raw = append(commands, Command{words, canonical}), raw[used:]
	}
}
