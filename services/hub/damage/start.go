package damage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

// streams lists the names of a store's streams, in order.
func (s Store) streams() (names []string) {
	entries, _ := os.ReadDir(bus.StreamsDir(string(s))) // A new store has none.
	for _, entry := range entries {
		// NATS marks with a dot a stream that it is removing.
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func isBase(stream string) bool { return strings.HasPrefix(stream, base.Prefix) }

func baseName(b *base.Base) string { return fmt.Sprintf("%s%015d", base.Prefix, b.ID) }

// newestBase returns the start of a compacted history, or nil if none can be opened.
func (r *remains) newestBase() *base.Base {
	var names []string
	for _, store := range r.stores {
		names = append(names, slices.DeleteFunc(store.streams(), func(name string) bool { return !isBase(name) })...)
	}
	slices.Sort(names)
	for _, name := range slices.Backward(slices.Compact(names)) {
		b, err := r.openBase(name)
		if err == nil {
			return b
		}
		if !errors.Is(err, base.ErrIncomplete) {
			r.flaws[fmt.Sprintf("%s: %v", name, err)] = true
		}
	}
	return nil
}

func (r *remains) openBase(name string) (*base.Base, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(name, base.Prefix), 10, 64)
	if err != nil {
		return nil, err
	}
	var last uint64
	messages := map[uint64][]byte{}
	for _, store := range r.stores {
		for record := range r.records(store.stream(name)) {
			if record != nil && !record.Removed {
				messages[record.Seq], last = record.Data, max(last, record.Seq)
			}
		}
	}
	return base.Read(context.Background(), id, last, func(_ context.Context, seq uint64) ([]byte, error) {
		if data, held := messages[seq]; held {
			return data, nil
		}
		return nil, fmt.Errorf("its message %d is lost", seq)
	})
}
