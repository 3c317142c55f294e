package hubserver

import (
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const day = 24 * time.Hour

var countRequest = redis.NewScript(`
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
return count`)

// startUp runs once for each process. Its fault: the marker never expires.
func (c *conversation) startUp() {
	c.note(countRequest.Load(c.ctx, c.client))
	marker := redis.NewBoolCmd(c.ctx, "setnx", "migration:legacy-seq-sync:v1", "done")
	_ = c.client.Process(c.ctx, marker)
	c.note(marker)
}

// visit is all that one user does, from signing in to signing out.
func (u *user) visit() {
	u.signIn()
	u.limitRate()
	u.route()
	u.chat()
	u.invalidateCaches()
	u.receiveTasks()
	u.relayCommands()
	u.signOut()
}

func (u *user) signIn() {
	state := "oidc:state:" + u.hex(32)
	u.note(u.client.Set(u.ctx, state, `{"provider":"sso","redirect":"/home"}`, 10*time.Minute))
	// Some never come back from the identity provider.
	if u.number%4 != 3 {
		u.note(u.client.GetDel(u.ctx, state))
	}
}

func (u *user) limitRate() {
	const window = time.Minute
	for request := range 3 {
		counter := "ratelimit:login:" + u.address
		u.note(u.client.Incr(u.ctx, counter))
		u.note(u.client.Expire(u.ctx, counter, window))
		u.note(countRequest.EvalSha(u.ctx, u.client, []string{"ratelimit:" + u.address}, int(window.Seconds())))

		// A fixed clock, so that two runs send the same bytes.
		now := time.Date(2026, time.August, 3, 9, 0, 40*request, 0, time.UTC)
		log, pipe := "rate_limit:messages:"+u.id, u.client.Pipeline()
		pipe.ZRemRangeByScore(u.ctx, log, "0", strconv.FormatInt(now.Add(-window).UnixMilli(), 10))
		pipe.ZCard(u.ctx, log)
		pipe.ZAdd(u.ctx, log, redis.Z{Score: float64(now.UnixMilli()), Member: u.hex(16)})
		pipe.Expire(u.ctx, log, window+10*time.Second)
		u.send(pipe)
	}
}

// route connects the device, which kicks out its earlier connection.
func (u *user) route() {
	routes := "device_route:" + u.id
	u.note(u.client.Set(u.ctx, "kicked:"+u.uuid(), "replaced", time.Minute))
	u.note(u.client.HSet(u.ctx, routes, u.device, u.uuid()))
	u.note(u.client.Expire(u.ctx, routes, 7*day))
	if u.number%2 == 0 {
		u.note(u.client.HSet(u.ctx, routes, u.uuid(), u.uuid()))
		u.note(u.client.Expire(u.ctx, routes, 7*day))
	}
}

func (u *user) chat() {
	members, sequence := "session:members:"+u.session, "session:seq:"+u.session
	cacheMembers := func() {
		life := u.between(270*time.Second, 330*time.Second)
		u.note(u.client.Set(u.ctx, members, fmt.Sprintf(`["%s","%s"]`, u.id, u.uuid()), life))
	}
	cacheMembers()
	// Half the sessions have a history to count on from; INCR makes the others anew.
	if u.number%2 == 0 {
		u.note(u.client.SetNX(u.ctx, sequence, 100, 30*day))
	}
	for range 3 {
		u.note(u.client.Incr(u.ctx, sequence))
		u.note(u.client.Expire(u.ctx, sequence, 30*day))
	}
	if u.number%5 == 0 {
		u.note(u.client.SetNX(u.ctx, sequence, 1, 30*day))
		u.note(u.client.Set(u.ctx, sequence, 500, 30*day))
	}
	u.note(u.client.Del(u.ctx, members))
	cacheMembers()
}

// invalidateCaches has a fault: nothing ever fills these three caches.
func (u *user) invalidateCaches() {
	u.note(u.client.Del(u.ctx, "session:meta:"+u.session))
	u.note(u.client.Del(u.ctx, "user:profile:"+u.id))
	u.note(u.client.Del(u.ctx, "user:friends:"+u.id))
}

// receiveTasks queues a few tasks, which the user then picks up.
func (u *user) receiveTasks() {
	target := u.uuid()
	for range 2 {
		u.queueTask()
		u.queueForTarget(target)
		u.queueControl()
	}
	u.note(u.client.Del(u.ctx, "pending_tasks:"+u.id))
	u.note(u.client.SRem(u.ctx, u.deviceQueue("targets"), target))
	u.note(u.client.Del(u.ctx, u.deviceQueue("targets")))
}

// stayOffline queues tasks that nobody picks up.
func (u *user) stayOffline(tasks int) {
	target := u.uuid()
	for i := 0; i < tasks && u.err == nil; i++ {
		u.queueTask()
		u.queueForTarget(target)
		u.queueControl()
	}
}

// queueTask has a fault: it pushes at the head and keeps the tail, so that a
// full queue drops each new task.
func (u *user) queueTask() {
	queue, tx := "pending_tasks:"+u.id, u.client.TxPipeline()
	tx.LPush(u.ctx, queue, u.task())
	tx.LTrim(u.ctx, queue, -QueueCap, -1)
	tx.Expire(u.ctx, queue, day)
	u.send(tx)
}

// queueForTarget has a fault: it trims neither list.
func (u *user) queueForTarget(target string) {
	targets, queue, order := u.deviceQueue("targets"), u.deviceQueue("target:"+target), u.deviceQueue("target_order")
	tx := u.client.TxPipeline()
	tx.SAdd(u.ctx, targets, target)
	tx.Expire(u.ctx, targets, day)
	tx.RPush(u.ctx, queue, u.task())
	tx.Expire(u.ctx, queue, day)
	tx.RPush(u.ctx, order, target)
	tx.Expire(u.ctx, order, day)
	u.send(tx)
}

func (u *user) queueControl() {
	queue, tx := "pending_controls:"+u.id+":device:"+u.device, u.client.TxPipeline()
	control := fmt.Sprintf(`{"type":"cancel","task":"%s"}`, u.hex(3))
	tx.LRem(u.ctx, queue, 0, control)
	tx.RPush(u.ctx, queue, control)
	tx.LTrim(u.ctx, queue, -QueueCap, -1)
	tx.Expire(u.ctx, queue, day)
	u.send(tx)
}

func (u *user) deviceQueue(tail string) string {
	return "pending_tasks:" + u.id + ":device:" + u.device + ":" + tail
}

func (u *user) task() string { return fmt.Sprintf(`{"task":"%s","type":"dispatch"}`, u.hex(16)) }

// relayCommands has a fault: an acknowledged command stays for another day.
func (u *user) relayCommands() {
	for _, acknowledged := range []bool{true, false} {
		id := u.uuid()
		store := func(status string) {
			u.note(u.client.Set(u.ctx, "relay:cmd:"+id, fmt.Sprintf(`{"id":"%s","status":"%s"}`, id, status), day))
		}
		store("pending")
		if acknowledged {
			store("acked")
		}
	}
}

func (u *user) signOut() {
	routes := "device_route:" + u.id
	u.note(u.client.HDel(u.ctx, routes, u.device))
	u.note(u.client.HLen(u.ctx, routes))

	refresh := []string{u.hex(64), u.id + ":" + u.device, u.id + ":" + u.device + ":desktop"}[u.number%3]
	life := 720 * time.Hour
	if u.number%4 != 0 {
		life = u.between(time.Hour, life)
	}
	u.revoked = []revocation{
		{"rt_blacklist:" + refresh, life},
		{"at_blacklist:" + u.uuid(), u.between(5*time.Minute, 15*time.Minute)},
	}
	for _, token := range u.revoked {
		u.note(u.client.Set(u.ctx, token.key, "1", token.life))
	}
}
