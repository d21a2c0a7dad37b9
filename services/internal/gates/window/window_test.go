package window

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse("2006-01-02T15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

func daily(t interface{ Fatal(...any) }, zone, start, end string, days ...pennant.Weekday) *Schedule {
	schedule, err := Parse(&pennant.WindowSpec{TimeZone: zone, Weekly: []pennant.WeeklyPeriod{{Days: days, Start: start, End: end}}})
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

// In 2030 Berlin's clocks jump from 02:00 to 03:00 on 31 March, and go back from
// 03:00 to 02:00 on 27 October. All times in the table but the period's are UTC.
func TestPeriodsFollowTheWallClock(t *testing.T) {
	for _, test := range []struct{ name, zone, period, from, start, end string }{
		{"winter", "Europe/Berlin", "22:00-04:00", "2030-01-05T12:00", "2030-01-05T21:00", "2030-01-06T03:00"},
		{"begun yesterday", "Europe/Berlin", "22:00-04:00", "2030-01-06T02:59", "2030-01-05T21:00", "2030-01-06T03:00"},
		{"a short night", "Europe/Berlin", "22:00-04:00", "2030-03-30T12:00", "2030-03-30T21:00", "2030-03-31T02:00"},
		{"a long night", "Europe/Berlin", "22:00-04:00", "2030-10-26T12:00", "2030-10-26T20:00", "2030-10-27T03:00"},
		{"a skipped start", "Europe/Berlin", "02:30-04:00", "2030-03-30T12:00", "2030-03-31T01:00", "2030-03-31T02:00"},
		{"a skipped period", "Europe/Berlin", "02:10-02:50", "2030-03-30T12:00", "2030-04-01T00:10", "2030-04-01T00:50"},
		{"a repeated hour", "Europe/Berlin", "02:10-02:50", "2030-10-26T12:00", "2030-10-27T00:10", "2030-10-27T01:50"},
		{"a skipped midnight", "America/Santiago", "00:00-00:00", "2030-09-08T12:00", "2030-09-08T04:00", "2030-09-09T03:00"},
		{"no zone", "", "00:00-00:00", "2030-01-05T00:00", "2030-01-05T00:00", "2030-01-06T00:00"},
	} {
		start, end, _ := strings.Cut(test.period, "-")
		got, found := daily(t, test.zone, start, end).Next(at(t, test.from))
		if !found || !got.Start.Equal(at(t, test.start)) || !got.End.Equal(at(t, test.end)) {
			t.Errorf("%s: got %v, want %s to %s", test.name, got, test.start, test.end)
		}
	}
}

func TestAMomentIsInsideWhenTheWallClockSaysSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Auckland"}).Draw(t, "zone")
		schedule := daily(t, zone, "22:30", "06:00", "Sat")
		location, err := time.LoadLocation(zone)
		if err != nil {
			t.Fatal(err)
		}
		for week := range 53 {
			now := time.Date(2030, time.January, 5+7*week, 0, rapid.IntRange(0, 48*60).Draw(t, "minute"), 0, 0, time.UTC)
			wall := now.In(location).Format("Mon 15:04")
			want := wall >= "Sat 22:30" && wall < "Sun 06:00"
			if period, _ := schedule.Next(now); period.Start.After(now) == want {
				t.Fatalf("at %s, which is %s there, the next period is %v", now, wall, period)
			}
		}
	})
}

func TestTheWaitIsUntilWindowsAndFreezesAllAllow(t *testing.T) {
	nights := entry{name: "nights", schedule: daily(t, "", "22:00", "04:00")}
	noons := entry{name: "noons", schedule: daily(t, "", "12:00", "13:00")}
	weekend := entry{name: "weekend", freeze: true, schedule: daily(t, "", "00:00", "00:00", "Sat", "Sun")}
	past := entry{name: "past", schedule: &Schedule{zone: utc}}
	saturday := at(t, "2030-01-05T09:00")
	for _, test := range []struct {
		entries []entry
		want    Opening
	}{
		{nil, Opening{Open: true}},
		{[]entry{past, nights, noons}, Opening{Why: "outside the maintenance window noons", Until: at(t, "2030-01-05T12:00")}},
		{[]entry{noons, weekend}, Opening{Why: "frozen by weekend", Until: at(t, "2030-01-07T12:00")}},
		{[]entry{nights, weekend}, Opening{Why: "frozen by weekend", Until: at(t, "2030-01-07T00:00")}},
		{[]entry{past}, Opening{Why: "outside the maintenance window past"}},
	} {
		if got := judge(test.entries, saturday); got != test.want {
			t.Errorf("got %+v, want %+v", got, test.want)
		}
	}
	if got := judge([]entry{{freeze: true, schedule: daily(t, "", "00:00", "00:00")}}, saturday); got.Open || !got.Until.After(saturday) {
		t.Errorf("an endless freeze gives %+v", got)
	}
}
