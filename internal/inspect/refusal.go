package inspect

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Refusal is an error that Redis answered. It keeps the error's code only,
// since the rest may quote a key or a value.
type Refusal struct {
	// Command is upper case. Code is the error's first word: NOPERM, MOVED, ERR.
	Command, Code string
}

func (r *Refusal) Error() string {
	text := "Redis answered " + r.Command + " with " + r.Code
	if meaning, ok := meanings[r.Code]; ok {
		text += " (" + meaning + ")"
	}
	return text
}

const resharding = "a slot is moving between nodes; run it again when the cluster is at rest"

var meanings = map[string]string{
	"NOPERM":      "the user in the upstream URL lacks the right",
	"NOAUTH":      "put the password in the upstream URL",
	"WRONGPASS":   "check the user and password in the upstream URL",
	"READONLY":    "this server is a replica",
	"LOADING":     "the server is still loading its data",
	"BUSY":        "a script is holding the server",
	"OOM":         "the server is at maxmemory",
	"CLUSTERDOWN": "the cluster is down",
	"MOVED":       "another node owns the key, as after a failover or a resharding; a cluster needs a redis+cluster:// URL",
	"ASK":         resharding,
	"TRYAGAIN":    resharding,
}

// deniedInScript is how Redis 7.0, and then later ones, word a script's NOPERM.
var deniedInScript = regexp.MustCompile(`^ERR (The user executing the script|ACL failure in script)`)

// Failure is nil for a command that was answered with a value, a *Refusal for
// one answered with an error, and otherwise the connection's error.
func Failure(cmd redis.Cmder) error {
	err := cmd.Err()
	if err == nil {
		return nil
	}
	reply, ok := errors.AsType[redis.Error](err)
	if !ok {
		return err
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	if deniedInScript.MatchString(reply.Error()) {
		code = "NOPERM"
	}
	return &Refusal{Command: strings.ToUpper(cmd.Name()), Code: code}
}

// Refused reports whether err is a Refusal with that code.
func Refused(err error, code string) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// Send runs a pipeline, leaving each outcome with its command.
func Send(ctx context.Context, pipe redis.Pipeliner) {
	_, _ = pipe.Exec(ctx)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// Denied reports whether Redis refused this command or this key, as opposed to
// being unable to serve at all.
func Denied(err error) bool { return Refused(err, "NOPERM") || Refused(err, "ERR") }

func unknown(cmd redis.Cmder) bool { return redis.HasErrorPrefix(cmd.Err(), "unknown command") }
