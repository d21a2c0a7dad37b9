package splice_test

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

func TestSplicesTurnOneTextIntoTheOther(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune("abcé,,")))
	var compressor splice.Compressor
	rapid.Check(t, func(t *rapid.T) {
		before, after := []byte(text.Draw(t, "before")), []byte(text.Draw(t, "after"))
		splices := splice.Diff(before, after)
		if !splices.Fit(len(before)) || !bytes.Equal(splices.Apply(before), after) {
			t.Fatalf("%v do not give the text", splices)
		}
		for _, s := range splices {
			for _, at := range []int{s.From, s.To} {
				if at > 0 && at < len(before) && before[at-1] != ',' {
					t.Fatalf("%v cuts at %d, which follows no comma", s, at)
				}
			}
		}
		compressed := compressor.Compress(splice.Made(manifest(string(before)), splices))
		sent, err := events.Expand(nil, []events.CompressedManifest{compressed})
		if err != nil || !bytes.Equal(sent[0].Body, after) || sent[0].Digest != events.Sum(after) {
			t.Fatalf("a member gets %+v, %v", sent, err)
		}
	})
}

func manifest(body string) *events.Manifest {
	return &events.Manifest{Digest: events.Sum([]byte(body)), Body: []byte(body)}
}

func TestWhatIsDerivedAndWhichSpecItHas(t *testing.T) {
	body := `{"data":[` + strings.Repeat(`"x",`, 200) + `"y"],"metadata":{"a":"1","name":"n"},"spec":{"b":"2","c":"3"}}`
	base := manifest(body)
	for _, tc := range []struct {
		old, now          string
		derived, sameSpec bool
	}{
		{`"a":"1"`, `"a":"east"`, true, true},
		{`"name":"n"`, `"name":"n","z":"1"`, true, true},
		{`"b":"2"`, `"b":"4"`, true, false},
		{`"a":"1"`, `"a":"` + events.SealedMarker + `"`, false, false},
		{`"x"`, `"other"`, false, false},
	} {
		want := manifest(strings.ReplaceAll(body, tc.old, tc.now))
		got := splice.From(base, want)
		if !bytes.Equal(got.Manifest().Body, want.Body) || (got.Splices != nil) != tc.derived || (got.SpecOf() == base.Digest) != tc.sameSpec {
			t.Errorf("with %s, got the splices %v and the spec of %s", tc.now, got.Splices, got.SpecOf())
		}
	}
}
