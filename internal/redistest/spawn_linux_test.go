package redistest

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestAServerDiesWithAKilledTest(t *testing.T) {
	const role = "REDISTEST_DOOMED"
	if os.Getenv(role) != "" {
		fmt.Println(Start(t).Addr)
		time.Sleep(Patience)
		return
	}
	doomed := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	out, err := doomed.StdoutPipe()
	if err != nil || Spawn(doomed) != nil {
		t.Fatal("cannot start the test again")
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	addr := strings.TrimSpace(line)
	if reply := Dial(t, addr).Do("PING"); reply != "+PONG\r\n" {
		t.Fatalf("the server answers %q", reply)
	}
	_ = doomed.Process.Kill()
	_ = doomed.Wait()
	Eventually(t, func() error {
		if conn, err := net.Dial("tcp", addr); err == nil {
			_ = conn.Close()
			return errors.New("the server outlived its test")
		}
		return nil
	})
}
