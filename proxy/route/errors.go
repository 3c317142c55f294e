package route

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrNeedsPassword says that Redis demands a password and the URL has none.
	// Clients can be proxied, but keybound's own commands will fail.
	ErrNeedsPassword = errors.New("the upstream URL has none")
	// ErrOccupied says that Redis is there, but is loading or running a script.
	ErrOccupied = errors.New("serves no commands yet")
	// ErrMisconfigured matches the errors that waiting will not cure.
	ErrMisconfigured = errors.New("the upstream is misconfigured")
)

type misconfiguration string

func (m misconfiguration) Error() string        { return string(m) }
func (m misconfiguration) Is(target error) bool { return target == ErrMisconfigured }

func misconfigured(format string, args ...any) error {
	return misconfiguration(fmt.Sprintf(format, args...))
}

// explain words the failure of one of keybound's own commands for an operator.
func (u *Upstream) explain(addr string, err error) error {
	switch {
	case isAuthError(err) && u.target.servers.username == "" && u.target.servers.password == "":
		return fmt.Errorf("the Redis at %s wants a password, and %w", addr, ErrNeedsPassword)
	case isAuthError(err):
		return misconfigured("the Redis at %s does not accept the user and password in the upstream URL", addr)
	case redis.HasErrorPrefix(err, "DENIED"):
		return misconfigured("the Redis at %s is in protected mode, and refuses connections from other hosts until it has a password", addr)
	case redis.HasErrorPrefix(err, "LOADING"):
		return fmt.Errorf("the Redis at %s is loading its data, and %w", addr, ErrOccupied)
	case redis.HasErrorPrefix(err, "BUSY"):
		return fmt.Errorf("the Redis at %s is busy with a script, and %w", addr, ErrOccupied)
	case isReply(err):
		return fmt.Errorf("the Redis at %s answers: %w", addr, err)
	case !u.Encrypted() && hungUp(err):
		return fmt.Errorf("the Redis at %s hung up; if it expects TLS, begin the URL with rediss", addr)
	}
	return unreachable("Redis", u.server(addr), err)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func unreachable(what string, at endpoint, err error) error {
	addr := at.addr
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return misconfigured("cannot trust %s at %s: %v (see --upstream-ca and --upstream-server-name)", what, addr, cause.Err)
	}
	alert := false
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err, alert = op.Err, op.Op == "remote error" // without the address, which the message has
	}
	var hint string
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		// A plain Redis waits for the end of what it takes for an inline command.
		if err = errors.New("no answer in time"); at.tls {
			hint = "; does that port speak TLS?"
		}
	case at.tls && (alert || hungUp(err)):
		// In TLS 1.3 the refusal comes after the handshake, and a reset may overtake it.
		hint = "; it may want a valid certificate from keybound (see --upstream-cert and --upstream-key)"
	}
	return fmt.Errorf("cannot reach %s at %s: %w%s", what, addr, err, hint)
}

// mostTelling picks one of several servers' errors: a misconfiguration, if any.
func mostTelling(errs []error) error {
	i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, ErrMisconfigured) })
	if i < 0 && len(errs) > 1 {
		return fmt.Errorf("none of %d servers can be used; %w", len(errs), errs[0])
	}
	return errs[max(i, 0)]
}

func isAuthError(err error) bool {
	return slices.ContainsFunc([]string{"NOAUTH", "WRONGPASS", "AUTH <password>", "invalid password", "Client sent AUTH"},
		func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

func isUnknownCommand(err error) bool { return redis.HasErrorPrefix(err, "unknown command") }
