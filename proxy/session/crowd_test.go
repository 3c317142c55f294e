package session_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/keybound/keybound/proxy/session"
)

func TestOnlyAThrongsCommandsAreGatheredAndOnlySoMany(t *testing.T) {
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
		if gathering := r.hub.Gather(); gathering != (i >= 256) || (!gathering && sent() != i+1) {
			t.Fatalf("with %d clients waiting, gathering is %v and %d commands have left", i+1, gathering, sent())
		}
	}
	links[0].Handler.Receive([]byte(":1\r\n"))
	if !r.hub.Gather() || sent() != 256 {
		t.Fatalf("%d commands have left", sent())
	}
	clients[0].expectBytes(":1\r\n")

	clients[299].Handler.Receive(bytes.Repeat([]byte("GET a\r\n"), 100))
	if r.hub.Gather() || sent() != 300 {
		t.Errorf("a full batch is held back: %d clients' commands have left", sent())
	}
}
