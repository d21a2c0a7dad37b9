package pods

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestReadLines(t *testing.T) {
	const at = "2026-01-01T00:00:01.5Z "
	long := strings.Repeat("x", maxLine-len(at))
	for _, c := range []struct {
		name, log string
		end       error
		want      []string
		failure   string
	}{
		{"plain", at + "a\r\n" + at + "\n" + at + " b", io.EOF, []string{"a", "", " b"}, ""},
		{"a long line", at + long + "y\n" + at + long + "\n", io.EOF, []string{long, "y", long}, ""},
		{"a remark of the kubelet's", "unable to retrieve logs", io.EOF, []string{"unable to retrieve logs"}, ""},
		{"a broken connection", at + "a\n" + at + "hal", errors.New("reset"), []string{"a"}, "reset"},
		{"cut off by the hub", at + "a\n" + CutOff + "too large\n", errors.New("reset"), []string{"a"}, "too large"},
		{"cut off within a line", at + "a\n" + at + "hal" + Torn + "\n" + CutOff + "gone\n", io.EOF, []string{"a"}, "gone"},
		{"a container that quotes that", at + "a" + Torn + "\n" + at + "b\n", io.EOF, []string{"a" + Torn, "b"}, ""},
		{"a container that quotes the hub", at + CutOff + "no\n", io.EOF, []string{CutOff + "no"}, ""},
	} {
		var got []string
		err := readLines(io.MultiReader(strings.NewReader(c.log), iotest.ErrReader(c.end)), func(_ time.Time, text string) { got = append(got, text) })
		if !slices.Equal(got, c.want) || (err == nil) != (c.failure == "") || err != nil && !strings.HasSuffix(err.Error(), c.failure) {
			t.Errorf("%s: got %.80q and %v", c.name, got, err)
		}
	}
}
