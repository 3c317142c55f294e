package inspect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/policy"
)

// Place is one database of one server.
type Place struct {
	DB int
	// Disturbs says that reading a key's size or content here changes which keys
	// are evicted: the server evicts by use, and has no CLIENT NO-TOUCH.
	Disturbs bool
	// StreamSlack is the most entries that "MAXLEN ~" leaves past its bound here.
	StreamSlack int64
	// Lacks holds the facts that the server cannot tell: to ask only raises its count of errors.
	Lacks Want

	server *redis.Client
	// keys is the number of keys that the server told, or 1 if it would not.
	keys int64
}

// mostDatabases bounds the search for databases on a server that denies INFO.
const mostDatabases = 4096

var (
	keyspaceLine = regexp.MustCompile(`(?m)^db(\d+):keys=(\d+)`)
	evictsByUse  = regexp.MustCompile(`(?m)^maxmemory_policy:\S*-l[rf]u`)
)

// survey lists the databases of a server that hold keys. The gap says which it
// could not look for.
func survey(ctx context.Context, server *redis.Client, cluster bool) (places []Place, gap string, err error) {
	conn := server.EphemeralConn()
	defer conn.Close()
	pipe := conn.Pipeline()
	ping := pipe.Ping(ctx)
	noTouch := pipe.Do(ctx, "client", "no-touch", "on")
	keyspace, eviction := pipe.Info(ctx, "keyspace"), pipe.Info(ctx, "memory")
	role := pipe.Info(ctx, "cluster")
	nodeEntries := pipe.ConfigGet(ctx, "stream-node-max-entries")
	Send(ctx, pipe)
	if err := Failure(ping); err != nil && !Denied(err) {
		return nil, "", err
	}
	if !cluster && strings.Contains(role.Val(), "cluster_enabled:1") {
		return nil, "", errors.New("this is one node of a cluster: begin the URL with redis+cluster://")
	}
	place := Place{
		server:      server,
		Disturbs:    noTouch.Err() != nil && evictsByUse.MatchString(eviction.Val()),
		StreamSlack: policy.StreamSlack,
	}
	if !knowsFieldTTLs(ctx, conn, "keybound:probe") {
		place.Lacks = FieldTTLs
	}
	if entries, _ := strconv.ParseInt(nodeEntries.Val()["stream-node-max-entries"], 10, 64); entries > 0 {
		place.StreamSlack = entries - 1
	}
	if keyspace.Err() != nil {
		return probeDatabases(ctx, conn, place)
	}
	for _, line := range keyspaceLine.FindAllStringSubmatch(keyspace.Val(), -1) {
		place.DB, _ = strconv.Atoi(line[1])
		place.keys, _ = strconv.ParseInt(line[2], 10, 64)
		places = append(places, place)
	}
	return places, "", nil
}

// probeDatabases selects one database after another until there is none.
func probeDatabases(ctx context.Context, conn *redis.Conn, place Place) (places []Place, gap string, err error) {
	for ; place.DB < mostDatabases; place.DB++ {
		if place.DB > 0 {
			selected := conn.Select(ctx, place.DB)
			switch err := Failure(selected); {
			case err == nil:
			case !Denied(err):
				return nil, "", err
			case Refused(err, "NOPERM") || unknown(selected):
				return places, fmt.Sprintf("databases from %d up: neither INFO nor SELECT is allowed", place.DB), nil
			default:
				return places, "", nil
			}
		}
		size := conn.DBSize(ctx)
		if err := Failure(size); err != nil && !Denied(err) {
			return nil, "", err
		}
		if size.Val() > 0 || size.Err() != nil {
			place.keys = max(size.Val(), 1)
			places = append(places, place)
		}
	}
	return places, fmt.Sprintf("databases from %d up: INFO is not allowed", mostDatabases), nil
}

// connect opens a connection that is never replaced. A SCAN cursor means nothing
// to another process, so to go on after a restart or a failover would skip keys.
func (p *Place) connect(ctx context.Context) (*redis.Conn, error) {
	conn := p.server.EphemeralConn()
	if p.DB == 0 {
		return conn, nil
	}
	if err := Failure(conn.Select(ctx, p.DB)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
