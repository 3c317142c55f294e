// Package infer finds the templates of keys that no rule describes. It serves
// learn, scan and the unmatched finding.
//
// [Templates] first masks each key by itself. From many keys it then judges each
// place in them: whether it holds free text (crowds.go) and where that ends
// (anchors.go), whether a word that the vocabulary lacks is fixed (words.go), and
// whether one that it has is somebody's name (strays.go).
//
// Every template that the package returns is valid in a policy, and matches the
// keys that it came from. The one exception is the empty key, which no template
// matches: its template is empty.
package infer

import (
	"bytes"
	"strconv"
	"sync"

	"github.com/keybound/keybound/policy"
)

// quoted is each ASCII byte as template text.
var quoted = sync.OnceValue(func() (table *[128]string) {
	table = new([128]string)
	for c := range table {
		table[c] = policy.QuoteLiteral([]byte{byte(c)})
	}
	return table
})

func appendTemplate(dst []byte, parts []part) []byte {
	start := len(dst)
	for i := range parts {
		switch p := &parts[i]; p.role {
		case variable:
			dst = appendPlaceholder(dst, start, parts, i)
		case separator:
			dst = append(dst, quoted()[p.text[0]]...)
		default:
			dst = append(dst, p.text...)
		}
	}
	return dst
}

// appendPlaceholder appends variable i under a name that dst[start:] lacks.
func appendPlaceholder(dst []byte, start int, parts []part, i int) []byte {
	open := len(dst)
	dst = appendName(append(dst, '<'), parts, i)
	if earlier := bytes.Count(dst[start:open], dst[open:]); earlier > 0 {
		dst = strconv.AppendInt(dst, int64(earlier+1), 10)
	}
	if parts[i].holds&colons != 0 {
		dst = append(dst, "..."...)
	}
	return append(dst, '>')
}

func appendName(dst []byte, parts []part, i int) []byte {
	holds := parts[i].holds &^ colons
	switch {
	case holds&anything != 0:
		return append(dst, "key"...)
	case holds&binary != 0:
		return append(dst, "bytes"...)
	case holds&^(name|code) == email:
		return append(dst, "email"...)
	case holds&^number == address:
		return append(dst, "addr"...)
	case holds == date:
		return append(dst, "date"...)
	case holds&name != 0 && holds&token == 0:
		return append(dst, "name"...)
	}
	for j := i - 1; j >= 0 && parts[j].role != variable; j-- {
		if parts[j].sense&entity != 0 && namesID(parts, j, i) {
			var buffer [longestWord]byte
			return append(append(dst, bytes.TrimSuffix(lower(&buffer, parts[j].text), []byte("s"))...), "ID"...)
		}
	}
	switch {
	case holds == digest:
		return append(dst, "hash"...)
	case holds&token != 0:
		return append(dst, "token"...)
	}
	return append(dst, "id"...)
}

// namesID reports whether word j says what variable i is the id of. It does in
// "session:members:<id>" and "api/users/<id>", but not in "device_route:<id>" or
// "pending_tasks:<id>".
func namesID(parts []part, j, i int) bool {
	if j == 0 {
		return i <= 2 || bytes.Equal(parts[1].text, parts[i-1].text)
	}
	return j+2 >= i && (parts[j+1].is('/') || !bytes.HasSuffix(parts[j].text, []byte("s")))
}
