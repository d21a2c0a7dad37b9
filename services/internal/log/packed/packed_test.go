package packed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
)

func noise(seed byte, size int) []byte {
	raw := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(raw) // It never fails.
	return base64.StdEncoding.AppendEncode(nil, raw)
}

func TestADeltaGivesBackItsTarget(t *testing.T) {
	pieces := rapid.SampledFrom([][]byte{nil, []byte("a"), bytes.Repeat([]byte("ab"), 70), noise(1, 40), noise(2, 100), noise(2, 300), noise(3, 900)})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 12), func(pieces [][]byte) []byte { return slices.Concat(pieces...) })
	rapid.Check(t, func(t *rapid.T) {
		base, target := text.Draw(t, "base"), text.Draw(t, "target")
		delta := diff(base, target)
		if got, err := patch(base, delta, len(target)); err != nil || !bytes.Equal(got, target) {
			t.Fatalf("got %q, %v", got, err)
		}
		// Damage gives an error or a text of the right size, and never a panic.
		delta[rapid.IntRange(0, len(delta)-1).Draw(t, "at")] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		if got, err := patch(base, delta, len(target)); err == nil && len(got) != len(target) {
			t.Fatalf("a damaged delta gave %d bytes", len(got))
		}
	})
}

func applied(t *testing.T, seq uint64, value []byte) *events.Event {
	const key = "ConfigMap/a/big"
	body := fmt.Appendf(nil, `{"data":{"k":"%s"}}`, value)
	e := &events.Event{ID: "id", Source: "api", Seq: seq, Data: &events.ObjectApplied{
		Key: key, Object: fmt.Appendf(nil, `{"data":{"k":"%s"},"metadata":{"generation":%d}}`, value, seq),
		Placed: []events.Manifest{{Key: key, Digest: events.Sum(body), Body: body}},
	}}
	if err := e.Encode(); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestAnObjectIsStoredOnceAndAnEditCostsAboutItself(t *testing.T) {
	var lines []byte
	for n := range 30_000 {
		lines = fmt.Appendf(lines, "a setting with a long name, number %d: on; ", n)
	}
	for name, value := range map[string][]byte{"noise": noise(0, 1<<20), "the largest": noise(0, 5<<20), "lines": lines, "one letter": bytes.Repeat([]byte("x"), 1<<20)} {
		var writer, reader Series
		for i, edit := range [][]byte{nil, []byte("near the start"), []byte("further on"), []byte("near the end")} {
			value = slices.Insert(value, i*i*len(value)/10, edit...)
			e := applied(t, uint64(i+1), value)
			stored, limit := writer.Pack(e), 600
			if i == 0 {
				limit = len(value) * 4 / 5
			}
			if len(stored.Raw) > limit {
				t.Errorf("%s: version %d of %d bytes takes %d", name, i, len(value), len(stored.Raw))
			}
			read, err := ParseLine(AppendLine(nil, stored))
			if err == nil {
				err = reader.Unpack(read)
			}
			if err != nil || !bytes.Equal(read.Raw, e.Raw) {
				t.Fatalf("%s: version %d does not come back: %v", name, i, err)
			}
		}
	}
}

func TestChainsOfDeltasEnd(t *testing.T) {
	var series Series
	for seq := range uint64(MaxDepth + 3) {
		head, err := HeadOf(series.Pack(applied(t, seq+1, noise(0, Large))).Raw)
		if want := int(seq % (MaxDepth + 1)); err != nil || head.Depth != want {
			t.Fatalf("edit %d has the depth %d, %v; want %d", seq, head.Depth, err, want)
		}
	}
}

func TestADeltaToAnotherVersionIsRefused(t *testing.T) {
	var writer, reader Series
	writer.Pack(applied(t, 1, noise(0, Large)))
	edit := writer.Pack(applied(t, 2, noise(0, Large)))
	reader.Seed("ConfigMap/a/big", 1, applied(t, 1, noise(1, Large)).Data.(*events.ObjectApplied).Object)
	if err := reader.Unpack(edit); !errors.Is(err, ErrNoBase) {
		t.Errorf("got %v", err)
	}
}
