// Package integration tests the built binary against real servers and clients.
package integration

import (
	"testing"

	"github.com/keybound/keybound/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
