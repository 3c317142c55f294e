package sweep_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/sweep"
)

func TestScanFindsEachKindAndNoOther(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`
			r('SET', 'session:1', 'v') r('SET', 'session:2', 'v', 'EX', 30) r('SET', 'session:3', 'v', 'EX', 7200)
			r('HSET', 'session:4', 'f', 'v') r('EXPIRE', 'session:4', 300) r('SET', 'session:5', '123456', 'EX', 300)
			r('RPUSH', 'queue:full', 1, 2, 3) r('RPUSH', 'queue:over', 1, 2, 3, 4) r('RPUSH', 'queue:fat', 1, '123456')
			r('SET', 'cmd:1', 'acked', 'EX', 7200) r('SET', 'cmd:2', 'sent', 'EX', 7200) r('SET', 'cmd:3', 'acked', 'EX', 60)
			r('SET', 'token:1', 'v') r('SET', 'legacy:1', 'v') r('SET', 'frozen:1', 'v')
			r('SELECT', 9) r('SET', 'session:9', 'v') r('SET', 'cart:17', 'v', 'EX', 60) r('SET', 'order:17', 'v')`)
		report := s.run(rules(s.T,
			`{key: "session:<id>", type: string, ttl: 5m, min_ttl: 1m, max_ttl: 1h, max_value_bytes: 5}`,
			`{key: "queue:<id>", type: list, ttl: none, reason: r, cap: 3, overflow: report, max_keys: 2, max_value_bytes: 5}`,
			`{key: "cmd:<id>", ttl: 1d, on_value: [{contains: acked, ttl: 1h}], max_keys: 3}`,
			`{key: "token:<id>", ttl: required}`,
			`{key: "legacy:<id>", ttl: 1h, ignore: [missing-ttl], reason: r}`,
			`{key: "frozen:<id>", deny: true}`,
		), sweep.Scan)
		for i := range report.Findings {
			report.Findings[i].Rule, _, _ = strings.Cut(report.Findings[i].Rule, ":")
		}
		wantLines(s.T, "findings", findingsOf(report),
			"P1 missing-ttl session 2 reported", "P2 ttl-too-long session 1 reported", "P1 wrong-type session 1 reported",
			"P2 value-too-big session 1 reported", "P1 over-cap queue 1 reported", "P1 too-many-keys queue 3 reported",
			"P2 value-too-big queue 1 reported", "P2 ttl-too-long cmd 1 reported", "P1 missing-ttl token 1 reported",
			"P3 missing-ttl legacy 1 reported", "P2 unmatched cart 1 reported", "P1 unmatched order 1 reported")
		sessions := report.Rules[0]
		ttls := sessions.TTLs
		if sessions.Keys != 6 || sessions.Bytes == 0 || sessions.LargestBytes != 6 || fmt.Sprint(sessions.DBs) != "[0 9]" ||
			ttls.None != 2 || ttls.UnderMinute != 1 || ttls.UnderHour != 2 || ttls.UnderDay != 1 || ttls.Min > 30_000 || ttls.Max < 7_100_000 {
			s.Errorf("sessions: %+v", sessions)
		}
		if report.Keys != 17 || report.Rules[1].LargestSize != 4 || report.Clean() || len(report.Unchecked) > 0 {
			s.Errorf("%+v", report)
		}
	})
}

func TestScanRaisesNoFalseAlarm(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`
			for i = 1, 299 do r('XADD', 'log', 'MAXLEN', '~', 100, '*', 'f', 'v') end
			r('HSET', 'fields', 'f', 'v')
			if redis.pcall('HEXPIRE', 'fields', 100, 'FIELDS', 1, 'f').err then r('EXPIRE', 'fields', 100) end
			r('SET', 'other', 'v') r('INCR', 'counter') r('RPUSH', 'queue', 1, 2, 3)`)
		s.want("XLEN log", "199")
		p := parse(s.T, `
unmatched: allow
grace: 1s
rules:
  - {key: log, type: stream, ttl: none, reason: r, cap: 100, overflow: reject}
  - {key: queue, type: list, ttl: none, reason: r, cap: 2, overflow: trim}
  - {key: [fields, counter], ttl: 1h}`)
		report := s.runWith(p, sweep.Options{Mode: sweep.Scan, Progress: func(_, _ int64) {
			time.AfterFunc(50*time.Millisecond, func() { s.lua(`r('EXPIRE', 'counter', 60) r('LTRIM', 'queue', -2, -1)`) })
		}})
		if wantLines(s.T, "findings", findingsOf(report)); !report.Clean() || report.Keys != 5 {
			s.Errorf("%+v", report)
		}
		s.lua(`r('XADD', 'log', '*', 'f', 'v')`)
		noGrace := time.Duration(0)
		wantLines(s.T, "past the slack", findingsOf(s.runWith(p, sweep.Options{Mode: sweep.Scan, Grace: &noGrace})), "P1 over-cap log 1 reported")
	})
}

const anyKey = `{key: "key:<id>", ttl: 1h}`

func TestScanCountsPastItsSecondLooks(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 25000", "OK")
	wantLines(t, "findings", findingsOf(s.run(rules(t, anyKey), sweep.Scan)), "P1 missing-ttl key:<id> 25000 reported")
}

func TestScanCountsARepeatedKeyOnce(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 8000", "OK")
	cursor, scans := regexp.MustCompile(`scan\r\n\$\d+\r\n\d+`), 0
	s.intercept(func(sent []byte) []byte {
		return cursor.ReplaceAllFunc(sent, func(same []byte) []byte {
			if scans++; scans == 6 {
				return []byte("scan\r\n$1\r\n0")
			}
			return same
		})
	})
	if report := s.run(rules(t, anyKey), sweep.Scan); report.Keys != 8000 || report.Findings[0].Count != 8000 {
		t.Errorf("%d keys, %v", report.Keys, findingsOf(report))
	}
}

func TestScanLeavesOutKeysThatVanish(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 50", "OK")
	s.before("type", `for i = 0, 19 do r('DEL', 'key:' .. i) end`)
	if report := s.run(rules(t, anyKey), sweep.Scan); report.Keys != 30 || len(report.Unchecked) > 0 {
		t.Errorf("%+v", report)
	}
}

func TestALostConnectionIsAnErrorAtEveryStage(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 3000", "OK")
	for _, word := range []string{"info", "scan", "type", "strlen", "evalsha"} {
		cut := false
		s.intercept(func(sent []byte) []byte {
			if !cut && bytes.Contains(sent, []byte("\r\n"+word+"\r\n")) {
				cut = true
				return nil
			}
			return sent
		})
		if report, err := s.try(rules(t, anyKey), sweep.Options{Mode: sweep.Apply}); err == nil || report.Complete || report.Clean() {
			t.Errorf("lost at %s: complete %v, error %v", word, report.Complete, err)
		}
	}
}

func TestScanDoesNotCarryItsCursorToARestartedServer(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 3000", "OK")
	s.want("SAVE", "OK")
	restarted := false
	_, err := s.try(policy.Empty(), sweep.Options{Mode: sweep.Scan, Rate: 10_000, Progress: func(_, _ int64) {
		if !restarted {
			restarted = true
			s.server.Restart()
		}
	}})
	if err == nil || !strings.Contains(err.Error(), s.server.Addr) {
		t.Errorf("got %v", err)
	}
}

func TestScanOutlastsTheServersIdleTimeout(t *testing.T) {
	s := start(t, "--timeout", "1")
	s.want("DEBUG POPULATE 500", "OK")
	pause := 2500 * time.Millisecond
	report := s.runWith(policy.Empty(), sweep.Options{Mode: sweep.Scan, Rate: 10_000, Progress: func(_, _ int64) {
		time.Sleep(pause)
		pause = 0
	}})
	if report.Keys != 500 {
		t.Errorf("%d keys", report.Keys)
	}
}

func TestScanWithFewRights(t *testing.T) {
	s := start(t)
	s.lua(`r('SET', 'key:1', 'v') r('SET', 'secret:1', 'v') r('SELECT', 15) r('SET', 'key:2', 'v')`)
	for _, c := range []struct {
		name, rights string
		keys         int64
		memory       bool
		unchecked    string
	}{
		{"without INFO, MEMORY and CONFIG it finds every database", "~* +@all -info -memory -config -client", 3, false, ""},
		{"reading is enough", "~* +@read +@connection", 3, true, ""},
		{"without DBSIZE too", "~* +@all -info -dbsize", 3, true, ""},
		{"a key that it may not read is unchecked", "~key:* +@all", 2, true, "TYPE with NOPERM"},
		{"a database that it may not select is unchecked", "~* +@all -select", 2, true, "database 15"},
		{"databases that it cannot look for are unchecked", "~* +@all -select -info", 2, true, "databases from 1 up"},
	} {
		s.as(c.rights)
		report := s.run(rules(t, anyKey), sweep.Scan)
		notes := fmt.Sprint(report.Unchecked)
		if report.Keys != c.keys || report.Bytes > 0 != c.memory || !strings.Contains(notes, c.unchecked) || (notes == "[]") != (c.unchecked == "") {
			t.Errorf("%s: %d keys, %d bytes, unchecked %s", c.name, report.Keys, report.Bytes, notes)
		}
	}
	s.as("~* +@all -scan")
	if _, err := s.try(policy.Empty(), sweep.Options{Mode: sweep.Scan}); err == nil || !strings.Contains(err.Error(), "SCAN with NOPERM") {
		t.Errorf("without SCAN: %v", err)
	}
}

func TestWhatAServerLacksIsNotAskedOfEveryKey(t *testing.T) {
	s := start(t)
	s.lua(`for i = 1, 5000 do r('HSET', 'key:' .. i, 'f', 'v') end`)
	s.as("~* +@all -memory")
	s.runWith(rules(t, anyKey), sweep.Options{Mode: sweep.Scan, Rate: 1_000_000})
	refused, _ := strconv.Atoi(s.InfoMap(t.Context(), "stats").Item("Stats", "total_error_replies"))
	if refused == 0 || refused > 150 {
		t.Errorf("%d error replies", refused)
	}
}

func TestScanLeavesEvictionOrderAlone(t *testing.T) {
	onEachServer(t, func(s *site) {
		// With a factor of 0 every use raises a key's counter.
		s.want("CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0", "OK")
		s.lua(`r('SET', 'key:1', 'v') r('RPUSH', 'other', 1) r('RPUSH', 'capped', 1, 2)`)
		keys := []string{"key:1", "other", "capped"}
		if s.Do(s.Context(), "CLIENT", "NO-TOUCH", "ON").Err() != nil {
			keys = keys[:2] // there is no way to read the size that a cap needs
		}
		s.run(rules(s.T, anyKey, `{key: capped, type: list, ttl: 1h, cap: 1, overflow: report}`), sweep.Scan)
		for _, key := range keys {
			s.want("OBJECT FREQ "+key, "5")
		}
	})
}

func TestMatchSampleAndDatabasesNarrowAScan(t *testing.T) {
	s := start(t)
	s.lua(`for i = 1, 3000 do r('SET', 'a:' .. i, 1) end r('SELECT', 2) for i = 1, 1000 do r('SET', 'b:' .. i, 1) end`)
	p := rules(t, `{key: "a:<id>", ttl: none, reason: r}`)
	for _, c := range []struct {
		options    sweep.Options
		keys, as   int64
		wasSampled bool
	}{
		{sweep.Options{Match: "?:1?"}, 20, 10, false},
		{sweep.Options{Databases: []int{2}}, 1000, 0, false},
		{sweep.Options{Sample: 100}, 100, 75, true},
		{sweep.Options{Sample: 1}, 1, 0, true},
		{sweep.Options{Sample: 5000}, 4000, 3000, false},
		{sweep.Options{Sample: 100, Match: "a:1???"}, 100, 100, true},
	} {
		c.options.Mode = sweep.Scan
		if got := s.runWith(p, c.options); got.Keys != c.keys || got.Rules[0].Keys != c.as || got.Sampled != c.wasSampled {
			t.Errorf("%+v: %d keys, %d under the rule, sampled %v", c.options, got.Keys, got.Rules[0].Keys, got.Sampled)
		}
	}
}

func TestKeysAreShownOnlyOnRequestAndAsText(t *testing.T) {
	s := start(t)
	keys := append([]string{"", "\x00\r\n", "key:jsmith@example.com", "reset:9f86d081884c7d659a2feaa0c55ad015"}, rendertest.Awkward...)
	for _, key := range keys {
		s.Set(t.Context(), key, "hunter2", 0)
	}
	for _, show := range []bool{false, true} {
		for _, mode := range []sweep.Mode{sweep.Scan, sweep.DryRun} {
			report := s.runWith(rules(t, anyKey), sweep.Options{Mode: mode, ShowKeys: show})
			for _, format := range []render.Format{render.Plain, render.JSON, render.Markdown} {
				var out strings.Builder
				if err := report.Write(&out, format); err != nil {
					t.Fatal(err)
				}
				if rendertest.Printable(t, out.String()); format == render.Markdown {
					rendertest.HTML(t, out.String())
				}
				if text := out.String(); strings.Contains(text, "jsmith") != show || !show && strings.Contains(text, "9f86d0") ||
					strings.Contains(text, "hunter2") || report.Keys != int64(len(keys)) {
					t.Errorf("showing keys %v, %d keys:\n%s", show, report.Keys, text)
				}
			}
		}
	}
}

func TestTheRateLimitHoldsAScanBack(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 1200", "OK")
	if report := s.runWith(policy.Empty(), sweep.Options{Mode: sweep.Scan, Rate: 2000}); report.Took < 400 {
		t.Errorf("1,200 keys at 2,000 a second took %d ms", report.Took)
	}
}
