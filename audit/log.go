package audit

import (
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

const (
	// A finding that goes on is logged again after relogAfter.
	relogAfter     = time.Minute
	linesPerSecond = 20
	lineBurst      = 200
)

// logLine is written once the lock is let go, since a log can block.
type logLine struct {
	level   zapcore.Level
	message string
	fields  []zap.Field
}

// trouble is a failure of keybound's own connection that waits to be logged.
type trouble struct {
	err    error
	logged time.Time
}

func (b *book) toLog(f *entry) {
	if !f.queued && (f.logged.IsZero() || b.at.Unix()-f.logged.Unix() >= int64(relogAfter/time.Second)) {
		f.queued, b.unlogged = true, append(b.unlogged, f)
	}
}

func (b *book) trouble(message string, err error) {
	t := b.troubles[message]
	if t == nil {
		t = new(trouble)
		b.troubles[message] = t
	}
	if t.logged.IsZero() || b.at.Sub(t.logged) >= relogAfter {
		t.err, t.logged = err, b.at
	}
}

// dueLines takes the lines that the rate allows.
func (a *Auditor) dueLines() (lines []logLine) {
	for message, t := range a.book.troubles {
		if t.err != nil {
			lines = append(lines, logLine{zap.WarnLevel, message, []zap.Field{zap.String("error", render.Text(t.err.Error()))}})
			t.err = nil
		}
	}
	if len(a.book.unlogged) == 0 {
		return lines
	}
	var due []Finding
	now := time.Now()
	tokens := int(a.book.logLimit.TokensAt(now))
	a.book.unlogged = slices.DeleteFunc(a.book.unlogged, func(f *entry) bool {
		if len(due) >= tokens {
			return false
		}
		f.queued, f.logged = false, now
		if f.kind != policy.DeadInvalidation || f.source.row.onlyMisses() {
			finding := f.export()
			finding.Rule = a.matrix.unmatched.label(f.source.row)
			due = append(due, finding)
		}
		return true
	})
	a.book.logLimit.AllowN(now, len(due))
	for _, f := range mergeFindings(due) {
		lines = append(lines, findingLine(&f))
	}
	return lines
}

func findingLine(f *Finding) logLine {
	line := logLine{zap.WarnLevel, "finding", []zap.Field{
		zap.String("severity", string(f.Severity)), zap.String("kind", f.Kind), zap.String("rule", f.Rule),
		zap.String("command", f.Command), zap.String("client", f.Client), zap.String("addr", f.Addr),
		zap.String("action", string(f.Action)), zap.String("would", string(f.Would)),
		zap.Uint64("count", f.Count), zap.String("fix", f.Fix),
	}}
	if f.Severity == policy.P3 {
		line.level = zap.InfoLevel
	}
	if len(f.SampleKeys) > 0 {
		line.fields = append(line.fields, zap.Strings("sample_keys", f.SampleKeys))
	}
	return line
}

func (a *Auditor) write(lines []logLine) {
	for _, line := range lines {
		a.options.Log.Log(line.level, line.message, line.fields...)
	}
}
