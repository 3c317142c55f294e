package session_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/keybound/keybound/proxy/session"
)

func TestOnlyAThrongsCommandsAreCoalescedAndOnlySoMany(t *testing.T) {
	r := newRig(t, session.Never)
	var clients, links []*end
	for range 300 {
		client, own := r.connect()
		clients, links = append(clients, client), append(links, own)
	}
	sent := func() int {
		return len(slices.DeleteFunc(slices.Clone(links), func(link *end) bool { return !bytes.Contains(link.got, []byte("GET")) }))
	}
	for i, client := range clients[:299] {
		client.Handler.Receive([]byte("GET a\r\n"))
		if coalescing := r.hub.Coalesce(); coalescing != (i >= 256) || (!coalescing && sent() != i+1) {
			t.Fatalf("with %d clients waiting, coalescing is %v and %d commands have left", i+1, coalescing, sent())
		}
	}
	links[0].Handler.Receive([]byte(":1\r\n"))
	if !r.hub.Coalesce() || sent() != 256 {
		t.Fatalf("%d commands have left", sent())
	}
	clients[0].expectBytes(":1\r\n")

	clients[299].Handler.Receive(bytes.Repeat([]byte("GET a\r\n"), 100))
	if r.hub.Coalesce() || sent() != 300 {
		t.Errorf("a full batch is held back: %d clients' commands have left", sent())
	}
}
