package api

import (
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
)

// streamLimit bounds the requests of one sort that a user has open on a replica.
// Each holds some memory for as long as it lasts.
type streamLimit struct {
	what string
	most int
}

var (
	watchLimit   = streamLimit{"watches", 2000}
	logReadLimit = streamLimit{"reads of the log", 100}
)

// limitStreams refuses a watch or a read of the log past its user's limit.
func limitStreams(next http.Handler) http.Handler {
	type holder struct {
		user string
		streamLimit
	}
	var mu sync.Mutex
	open := map[holder]int{}
	count := func(h holder, n int) int {
		mu.Lock()
		defer mu.Unlock()
		open[h] += n
		if open[h] == 0 {
			delete(open, h)
		}
		return open[h]
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var h holder
		if info, known := request.RequestInfoFrom(r.Context()); known && info.Verb == "watch" {
			h.streamLimit = watchLimit
		} else if r.URL.Path == events.LogPath {
			h.streamLimit = logReadLimit
		}
		if who, known := request.UserFrom(r.Context()); known && h.most > 0 {
			h.user = who.GetName()
			defer count(h, -1)
			if count(h, 1) > h.most {
				refusal := apierrors.NewTooManyRequests(fmt.Sprintf("%s has %d %s open, which is the limit", h.user, h.most, h.what), 0)
				responsewriters.WriteRawJSON(http.StatusTooManyRequests, responsewriters.ErrorToAPIStatus(refusal), w)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
