package state

import (
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

func TestRequestsAreRememberedForADay(t *testing.T) {
	s, start := New(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	request := &events.RequestID{Source: "ci", ID: "1"}
	s.Time = start
	s.Requests.fold(s, &events.Event{Seq: 7, Author: "a", Data: &events.ObjectDeleted{Request: request}})
	if s.Requests.Find("a", request, start.Add(RequestMemory)).Seq != 7 || s.Requests.Find("b", request, start).Seq != 0 {
		t.Errorf("within a day: %+v", s.Requests)
	}
	s.Time = start.Add(RequestMemory + time.Second)
	if s.Requests.Find("a", request, s.Time).Seq != 0 {
		t.Error("the request is known after more than a day")
	}
	future := start.AddDate(50, 0, 0)
	s.Requests.expire(start, future)
	if len(s.Requests.Order) != 1 {
		t.Error("one event with a wrong time wiped the memory")
	}
	s.Requests.expire(s.Time, s.Time)
	if len(s.Requests.Served)+len(s.Requests.Order) > 0 {
		t.Errorf("after a day: %+v", s.Requests)
	}
}
