package kubeapi

import (
	"slices"
	"sync"
	"time"
)

// A store keeps this many paged lists of a derived kind, each for this long.
const (
	maxPagedLists = 4
	pagedListLife = time.Minute
)

// pagedLists keeps the records of lists between their pages. A derived kind can
// have a million objects, too many to work out again for each page.
type pagedLists struct {
	mu    sync.Mutex
	lists []*pagedList
}

type pagedList struct {
	path    string
	version uint64
	records []*Record
}

// find returns records that must not be modified, or nil.
func (p *pagedLists) find(path string, version uint64) []*Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, list := range p.lists {
		if list.path == path && list.version == version {
			return list.records
		}
	}
	return nil
}

func (p *pagedLists) keep(path string, version uint64, records []*Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.lists) == maxPagedLists {
		p.lists = slices.Delete(p.lists, 0, 1)
	}
	p.lists = append(p.lists, &pagedList{path, version, records})
	time.AfterFunc(pagedListLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lists = slices.DeleteFunc(p.lists, func(list *pagedList) bool { return list.path == path && list.version == version })
	})
}
