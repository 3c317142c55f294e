package resp_test

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/internal/resp"
)

// parseAll feeds the input in pieces of a size, and returns the canonical commands and the error.
func parseAll(input []byte, piece int) (commands []byte, err error) {
	var parser resp.Parser
	for start, end := 0, 0; end < len(input); {
		end = min(end+piece, len(input))
		for {
			words, raw, used, err := parser.Next(input[start:end], nil)
			if err != nil {
				return commands, err
			}
			if used == 0 {
				break
			}
			if start += used; len(words) > 0 {
				commands = append(commands, raw...)
			}
		}
	}
	return commands, nil
}

var frames = map[string]string{
	"a plain command":                    "*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\n",
	"an empty value":                     "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n",
	"no words":                           "*0\r\n*-1\r\n*-10\r\n\r\n  \r\nECHO a\r\n",
	"any two bytes after a word":         "*2\r\n$4\r\nECHOxx$2\r\nhiyy",
	"any byte after a CR":                "*2\rx$4\ryECHO\r\n$2\r\nhi\r\n",
	"a negative length":                  "*1\r\n$-2\r\n",
	"a huge length":                      "*1\r\n$9223372036854775807\r\n",
	"a length past 512 MiB":              "*1\r\n$536870913\r\n",
	"a plus sign":                        "*1\r\n$+4\r\nPING\r\n",
	"a leading zero in a length":         "*1\r\n$04\r\nPING\r\n",
	"a leading zero in a count":          "*01\r\n$4\r\nPING\r\n",
	"minus zero":                         "*-0\r\n",
	"a count past 2^31":                  "*3000000000\r\n",
	"no count":                           "*\r\n",
	"a word that is no bulk string":      "*1\r\n+PING\r\n",
	"an empty line for a word":           "*1\r\n\r\n",
	"a bulk string on its own":           "$4\r\nPING\r\n",
	"inline with LF alone":               "ECHO a\n",
	"inline with blanks":                 " \t ECHO \v a\vb \r\n",
	"inline with escapes":                `ECHO "\x41\x4g\n\t\q\\\""` + "\r\n",
	"inline with single quotes":          `ECHO 'a\'\n"'` + "\r\n",
	"inline with a quote within a word":  `ECHO ab"c d"` + "\r\n",
	"inline with an empty word":          `ECHO ""` + "\r\n",
	"inline with an open quote":          `ECHO "a` + "\r\n",
	"inline with text after a quote":     `ECHO "a"b` + "\r\n",
	"inline that ends in a backslash":    `ECHO "a\` + "\r\n",
	"an endless inline command":          strings.Repeat("a", 70000),
	"an endless count":                   "*" + strings.Repeat("1", 70000),
	"an endless length":                  "*1\r\n$" + strings.Repeat("1", 70000),
	"a good command before a broken one": "ECHO a\r\n*1\r\n$x\r\n",
}

// exchange sends the bytes and returns all that the server answers before it closes.
func exchange(server *redistest.Server, input string) string {
	client := server.Raw()
	client.Write(input)
	_ = client.Conn.(*net.TCPConn).CloseWrite()
	return client.Rest()
}

func TestAFrameMeansWhatItMeansToRedis(t *testing.T) {
	server := redistest.Start(t)
	for name, frame := range frames {
		t.Run(name, func(t *testing.T) {
			want := exchange(server, frame)
			for _, piece := range []int{1 + len(frame)/500, 7 + len(frame)/50, len(frame)} {
				commands, err := parseAll([]byte(frame), piece)
				got := exchange(server, string(commands))
				if err != nil {
					got += string(redcon.AppendError(nil, "ERR "+err.Error()))
				}
				if got != want || want == "" {
					t.Errorf("in pieces of %d: got %q, Redis answers %q", piece, got, want)
				}
			}
		})
	}
}

func TestAnUntrustedClientGetsSmallLimits(t *testing.T) {
	server := redistest.Start(t, "--requirepass", "secret")
	for _, frame := range []string{"*11\r\n", "*1\r\n$16385\r\n"} {
		parser := resp.Parser{Untrusted: true}
		_, _, _, err := parser.Next([]byte(frame), nil)
		if got, want := fmt.Sprintf("-ERR %v\r\n", err), exchange(server, frame); got != want {
			t.Errorf("%q: got %q, Redis answers %q", frame, got, want)
		}
	}
}

var replies = []string{
	"+OK\r\n", "-ERR no\r\n", ":-1\r\n", "$-1\r\n", "*-1\r\n", "*0\r\n", "_\r\n", ",1.5\r\n", "#t\r\n", "(123456789012345678901234567890\r\n",
	"$0\r\n\r\n", "$4\r\n\r\n\r\n\r\n", "=7\r\ntxt:abc\r\n", "!3\r\nERR\r\n", "~1\r\n:1\r\n", "%1\r\n+a\r\n*2\r\n:1\r\n$1\r\nb\r\n",
	"|1\r\n+popularity\r\n:1\r\n$1\r\na\r\n", "*2\r\n|1\r\n+a\r\n:1\r\n:1\r\n:2\r\n",
	">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n", "*2\r\n:1\r\n>2\r\n+message\r\n+a\r\n:2\r\n",
	"+" + strings.Repeat("long ", 2000) + "\r\n",
}

// ends returns where the scanner finds replies to end, fed in pieces of a size.
func ends(stream []byte, piece int) (found []int, err error) {
	var scanner resp.Scanner
	for start, end := 0, 0; end < len(stream); {
		for end = min(end+piece, len(stream)); start < end; {
			used, err := scanner.Scan(stream[start:end])
			if err != nil {
				return found, err
			}
			if used == 0 {
				break
			}
			if start += used; !scanner.Open() {
				found = append(found, start)
			}
		}
	}
	return found, nil
}

func TestTheScannerFindsEveryReplyHoweverItIsSplit(t *testing.T) {
	var stream []byte
	var want []int
	for _, reply := range replies {
		stream = append(stream, reply...)
		want = append(want, len(stream))
	}
	for piece := 1; piece < 40; piece++ {
		if got, err := ends(stream, piece); err != nil || !slices.Equal(got, want) {
			t.Fatalf("in pieces of %d: got %v, %v; want %v", piece, got, err, want)
		}
	}
}

func TestWhatIsNotRESPIsAnError(t *testing.T) {
	for _, stream := range []string{"HTTP/1.1 400\r\n", "$x\r\n", "*-2\r\n"} {
		if _, err := ends([]byte(stream), len(stream)); err == nil {
			t.Errorf("%q: no error", stream)
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, frame := range frames {
		f.Add([]byte(frame[:min(len(frame), 200)]), uint8(3))
	}
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		if len(input) > 60000 {
			return // past the line limit, Redis's own answer depends on the pieces
		}
		whole, wholeErr := parseAll(input, len(input))
		split, splitErr := parseAll(input, int(piece)+1)
		if !bytes.Equal(whole, split) || fmt.Sprint(wholeErr) != fmt.Sprint(splitErr) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, split, splitErr)
		}
		var encoded []byte
		for _, command := range resp.Decode(whole) {
			encoded = resp.AppendCommand(encoded, command.Words)
		}
		if !bytes.Equal(encoded, whole) {
			t.Fatalf("Redis would get %q, which is not canonical", whole)
		}
	})
}

func FuzzScanner(f *testing.F) {
	for _, reply := range replies {
		f.Add([]byte(reply[:min(len(reply), 200)]), uint8(1))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		whole, _ := ends(stream, len(stream))
		if split, _ := ends(stream, int(piece)+1); len(stream) < 4000 && !slices.Equal(whole, split) {
			t.Fatalf("whole: %v; in pieces: %v", whole, split)
		}
		if used, count := resp.Whole(stream, 100); count > 0 && (count > len(whole) || whole[count-1] != used) {
			t.Fatalf("Whole took %d replies in %d bytes; the scanner finds %v", count, used, whole)
		}
	})
}
