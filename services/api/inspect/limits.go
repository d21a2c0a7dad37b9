package inspect

import (
	"fmt"
	"maps"
	"sync"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The limits of one api replica. Each read that is open takes one of the 1,024
// subscriptions that NATS allows its connection.
const (
	maxOpen, maxOpenPerUser = 512, 200
	maxAsking               = 256
	userRate, userBurst     = 50, 500
)

// limits counts users' requests.
type limits struct {
	mu    sync.Mutex
	open  int
	users map[string]*usage
}

type usage struct {
	open     int
	requests *rate.Limiter
}

func newLimits() *limits { return &limits{users: map[string]*usage{}} }

// admit counts a request as open until done is called.
func (l *limits) admit(user string) (done func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.users[user]
	if u == nil {
		// A user who is idle and has the whole burst again is like a new one.
		maps.DeleteFunc(l.users, func(_ string, u *usage) bool { return u.open == 0 && u.requests.Tokens() >= userBurst })
		u = &usage{requests: rate.NewLimiter(userRate, userBurst)}
		l.users[user] = u
	}
	switch {
	case u.open == maxOpenPerUser:
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf("%s has %d reads of members open, which is the limit", user, maxOpenPerUser), 0)
	case l.open == maxOpen:
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf("the hub has %d reads of members open, which is the limit", maxOpen), 0)
	case !u.requests.Allow():
		return nil, apierrors.NewTooManyRequests(fmt.Sprintf("%s reads members more than %d times a second, which is the limit", user, userRate), 1)
	}
	u.open++
	l.open++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		u.open--
		l.open--
	}, nil
}
