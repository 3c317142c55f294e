package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// In a shape, K is a key, W one that no renewal touches, T a TTL, V a value and N a small number.
var (
	dataShapes = []string{
		"GET K", "SET K V", "SET K V NX", "SET K V XX GET", "SET K V NX GET", "SET K V KEEPTTL", "SET K V EX T", "SETEX K T V", "SETNX K V",
		"GETSET K V", "GETDEL K", "GETEX K EX T", "APPEND K V", "SETRANGE K N V", "MSET K V K V", "MSETNX K V K V", "MGET K K",
		"INCR K", "INCRBY K 9007199254740993", "INCRBYFLOAT K 1.5", "SETBIT K N 1", "BITFIELD K INCRBY i64 0 N", "BITOP OR K K K", "PFADD K V",
		"LPUSH K V V", "RPUSH K V", "RPUSHX K V", "LPOP K", "LTRIM K 0 N", "LRANGE K 0 -1", "LMOVE K K LEFT RIGHT", "LINSERT K BEFORE V V",
		"BLMOVE K K LEFT LEFT 0.001", "SORT K ALPHA STORE K",
		"HSET K V V", "HSETNX K V V", "HINCRBY K V 9007199254740993", "HDEL K V V", "HGETALL K",
		"SADD K N N", "SREM K N", "SMOVE K K N", "SUNIONSTORE K K K", "SCARD K",
		"ZADD K N V", "ZADD K NX INCR 0.1 V", "ZINCRBY K 0.3 V", "ZPOPMIN K", "ZRANGESTORE K K 0 -1", "ZRANGE K 0 -1 WITHSCORES", "GEOADD K N N V",
		"XADD K N-1 V V", "XADD K NOMKSTREAM N-2 V V", "XRANGE K - +",
		"DEL K K", "EXISTS K", "TYPE K", "RENAME K K", "RENAMENX K K", "COPY K K", "COPY K K REPLACE",
		"EXPIRE K T", "EXPIRE K T NX", "EXPIRE K T XX", "EXPIRE K T GT", "EXPIRE K T LT", "EXPIRE K 0", "EXPIRE K soon",
		"EVAL return(redis.pcall('incr',KEYS[1])and(1)) 1 K", "EVALSHA ffffffffffffffffffffffffffffffffffffffff 1 K",
		"PING", "ECHO V", "CLIENT GETNAME", "CLIENT SETNAME nN", "ACL WHOAMI", "PUBLISH nobody V",
	}
	// Redis refuses these at once, which aborts a transaction.
	badShapes   = []string{"NOSUCH V", "GET", "SET K", "MULTI", "WATCH K", "CONFIG NOSUCH"}
	stateShapes = []string{
		"HELLO 2 AUTH app app", "HELLO 3 AUTH app app", "AUTH reader reader", "AUTH plain plain", "AUTH app app", "AUTH app app",
		"RESET", "WATCH W", "WATCH W W", "UNWATCH", "EXEC", "DISCARD", "SUBSCRIBE a b", "UNSUBSCRIBE",
	}
	databaseShapes = []string{"SELECT 1", "SELECT 0", "SELECT 99", "MOVE K 1", "COPY K K DB 1"}
)

// traffic draws one client's commands. Clients have keys of their own, so that
// their replies do not depend on who comes first.
type traffic struct {
	*rand.Rand
	client int
	// cluster keeps each batch within a slot, and to database 0.
	cluster bool
	tag     int
	ttls    int
}

func (g *traffic) pick(shapes []string) string { return shapes[g.IntN(len(shapes))] }

func (g *traffic) key(rules ...string) string {
	return fmt.Sprintf("%s:{%d:%d}:%d", g.pick(rules), g.client, g.tag, g.IntN(2))
}

func (g *traffic) command(shape string) []string {
	words := strings.Fields(shape)
	for i, word := range words[1:] {
		switch word {
		case "K":
			word = g.key("fixed", "fixed", "sliding", "free")
		case "W":
			word = g.key("fixed", "free")
		case "T":
			// No two are equal, so GT and LT do not depend on the clock. All are longer than the policy's.
			g.ttls++
			word = strconv.Itoa(1_000_000 + g.ttls*7919%100_003*1000)
		case "V":
			word = g.pick([]string{"a", "b", "7", "", "two\r\nlines", strings.Repeat("long", 5)})
		default:
			word = strings.Replace(word, "N-", strconv.Itoa(g.IntN(50))+"-", 1)
			if word == "N" || word == "nN" {
				word = word[:len(word)-1] + strconv.Itoa(g.IntN(4))
			}
		}
		words[i+1] = word
	}
	return words
}

// batch is a pipeline that ends outside any transaction or subscription.
func (g *traffic) batch() (commands [][]string) {
	g.tag = g.IntN(3)
	add := func(shape string) { commands = append(commands, g.command(shape)) }
	if g.IntN(10) == 0 {
		// Behind other commands, Redis 8 would not answer this at all.
		add("AUTH app wrong")
	}
	for range 1 + g.IntN(10) {
		switch dice := g.IntN(100); {
		case dice < 12:
			add("MULTI")
			for range g.IntN(6) {
				if g.IntN(25) == 0 {
					add(g.pick(badShapes))
				} else {
					add(g.pick(dataShapes))
				}
			}
			add(g.pick([]string{"EXEC", "EXEC", "EXEC", "EXEC", "DISCARD"}))
		case dice < 14:
			add(g.pick(badShapes[:3]))
		case dice < 17 && !g.cluster:
			add(g.pick(databaseShapes))
		case dice < 24:
			shape := g.pick(stateShapes)
			if add(shape); strings.HasPrefix(shape, "SUBSCRIBE") {
				add(g.pick(dataShapes))
				add("UNSUBSCRIBE")
			}
		case dice < 26:
			add("CLIENT REPLY SKIP")
			add(g.pick(dataShapes))
		default:
			add(g.pick(dataShapes))
		}
	}
	if g.cluster {
		add("UNWATCH")
	}
	return commands
}
