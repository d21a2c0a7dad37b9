package doctor

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The log lists a process that has crashed or hangs like any other, so each
// service also answers a roll call, in the hub's own account.
const (
	rollCallPrefix = "present."
	rollCallWait   = 3 * time.Second
)

// Answer answers the roll call for a process's services until the bus is closed.
func (m *Monitor) Answer(services []string) error {
	for _, service := range services {
		_, err := m.bus.Log.Subscribe(rollCallPrefix+service, func(call *nats.Msg) {
			// A process whose fold is stuck stays silent. A lost answer counts as that too.
			m.runner.Read(func(*state.State) { _ = call.Respond(nil) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rollCall reports, for each of the hub's services, whether any process answers for it.
func (m *Monitor) rollCall(ctx context.Context) []bool {
	ctx, cancel := context.WithTimeout(ctx, rollCallWait)
	defer cancel()
	present := make([]bool, len(m.services))
	var calls sync.WaitGroup
	for i, service := range m.services {
		calls.Go(func() {
			_, err := m.bus.Log.RequestWithContext(ctx, rollCallPrefix+service, nil)
			present[i] = err == nil
		})
	}
	calls.Wait()
	return present
}
