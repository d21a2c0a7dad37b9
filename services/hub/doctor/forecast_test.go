package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

func TestDoctorSaysWhenTheDiskWillBeFull(t *testing.T) {
	const day, gib = 24 * 60, 1 << 30
	for name, c := range map[string]struct {
		minutes int
		free    func(minute int) int
		level   Level
		want    string
	}{
		"steady":      {3 * day, func(int) int { return 9 * gib }, OK, "last 24 hours it will not be full within 10 years"},
		"slow":        {3 * day, func(m int) int { return 103*gib - m*gib/day }, OK, "1024 MiB a day, it will be full in 100 days"},
		"fast":        {3 * day, func(m int) int { return 8*gib - m*gib/day }, Warning, "1024 MiB a day, it will be full in 5 days; add space"},
		"just begun":  {3, func(m int) int { return 8*gib - m*gib }, OK, "last 3 minutes"},
		"grown today": {day, func(m int) int { return 3*gib - m*gib/day + m/(day*2/3)*4*gib }, Warning, "last 8 hours, 1024 MiB a day, it will be full in 6 days"},
	} {
		var all trends
		v := &survey{servers: 1}
		for minute := range c.minutes + 1 {
			v.now, v.storage = time.Unix(int64(1e9+60*minute), 0), []bus.Storage{{Server: "a", Free: uint64(c.free(minute))}}
			all.add(v.now, v.storage)
		}
		v.forecasts = all.forecasts(v.now, v.storage)
		var f Findings
		v.judgeDisks(&f)
		if len(f) != 1 || f[0].Level != c.level || !strings.Contains(f[0].Message, c.want) {
			t.Errorf("%s: got %v; want %s with %q", name, f, c.level, c.want)
		}
	}
}

func TestCompactionIsAdvisedOnlyWhereTheServerFillsTheDisk(t *testing.T) {
	const gib = 1 << 30
	for used, want := range map[uint64]string{1 << 20: "what else writes to that disk", 4 * gib: "pennant compact"} {
		var all trends
		v := &survey{servers: 1, now: time.Unix(1e9, 0), storage: []bus.Storage{{Server: "a", Used: used, Free: 8 * gib}}}
		all.add(v.now.Add(-time.Hour), []bus.Storage{{Server: "a", Free: 9 * gib}})
		v.forecasts = all.forecasts(v.now, v.storage)
		var f Findings
		v.judgeDisks(&f)
		if len(f) != 1 || !strings.Contains(f[0].Message, want) {
			t.Errorf("with %d bytes stored: got %v; want %q", used, f, want)
		}
	}
}
