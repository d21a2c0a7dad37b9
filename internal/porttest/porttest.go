// Package porttest gives tests loopback addresses that stay theirs, also while
// a server is being restarted.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// Systems take the ports of outgoing connections, and of listeners that ask for
// any, from above this range.
const first, count = 12000, 20000

// claims holds a UDP socket on each port that was given out, until the process
// ends. That keeps other test processes from choosing it, and is in no TCP server's way.
var claims sync.Map

// Reserve returns n addresses as HOST:PORT.
func Reserve(n int) (addresses []string, err error) {
	for failures := 0; len(addresses) < n; {
		address := fmt.Sprint("127.0.0.1:", first+rand.IntN(count))
		if err := claim(address); err == nil {
			addresses = append(addresses, address)
		} else if failures++; failures > 100 {
			return nil, fmt.Errorf("no free port: %w", err)
		}
	}
	return addresses, nil
}

// One returns an address, or fails the test.
func One(t testing.TB) string {
	t.Helper()
	addresses, err := Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	return addresses[0]
}

func claim(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	claims.Store(address, socket)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
