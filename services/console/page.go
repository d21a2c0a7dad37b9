package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// page is one request, as loaders and templates see it.
type page struct {
	View      string
	Params    url.Values
	Namespace string
	// At is the past moment that the page shows, or empty for the present.
	At string
	// Shown is where the log stood at that moment, and Last where it ends.
	Shown, Last queries.LogHead
	// Error says why the page cannot be shown. Forbidden is set if the user lacks a right.
	Error     string
	Forbidden bool

	// source answers about the page's moment, and hub about the present.
	source  query.Source
	hub     *rpc.Client
	log     audit.Replayer
	offered []*buttons
}

// view serves a template of that name, with the page as .P and what load returns as .D.
func view[T any](c *console, name string, load func(context.Context, *page) (*T, error)) http.Handler {
	layout := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts/*.html", "templates/"+name+".html"))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var data *T
		p, err := c.open(r, name)
		if err == nil {
			data, err = load(r.Context(), p)
		}
		if err == nil {
			err = p.dropUnworkable(r.Context())
		}
		code := http.StatusOK
		if err != nil {
			code, p.Error = explain(err)
			p.Forbidden = apierrors.IsForbidden(err)
		}
		var out bytes.Buffer
		if err := layout.Execute(&out, bound{p, data}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_, _ = out.WriteTo(w) // only a browser that has gone makes it fail
	})
}

func (c *console) open(r *http.Request, name string) (p *page, err error) {
	p = &page{View: name, Params: r.URL.Query(), Namespace: c.namespace, hub: c.hub, log: c.log}
	p.At = p.Params.Get("at")
	p.source = &rpc.Client{REST: c.hub.REST, At: p.At}
	p.Last, err = queries.Head.Ask(r.Context(), c.hub, struct{}{})
	p.Shown = p.Last
	if err == nil && p.At != "" {
		p.Shown, err = queries.Head.Ask(r.Context(), p.source, struct{}{})
	}
	return p, err
}

// refusedAdvice is what to do about credentials that the hub does not accept.
const refusedAdvice = "The hub does not accept this kubeconfig's credentials. They may have expired or been revoked: get new ones, and run pennant console again."

func explain(err error) (code int, message string) {
	if apierrors.IsUnauthorized(err) {
		return http.StatusUnauthorized, refusedAdvice
	}
	if refusal := new(apierrors.StatusError); errors.As(err, &refusal) {
		return int(refusal.ErrStatus.Code), query.Reworded(err.Error())
	}
	if unreachable := new(url.Error); errors.As(err, &unreachable) {
		return http.StatusBadGateway, "The hub does not answer: " + unreachable.Err.Error()
	}
	return http.StatusBadRequest, err.Error()
}

// Link returns the address of a view at the page's moment, given names and values in turn.
func (p *page) Link(view string, pairs ...any) string {
	return address(view, url.Values{"at": {p.At}}, pairs)
}

// PlacementLink returns the address of a placement's page.
func (p *page) PlacementLink(id events.PlacementID) string { return p.Link("placement", "id", id) }

// ClusterLink returns the address of a cluster's page.
func (p *page) ClusterLink(name string) string { return p.Link("cluster", "name", name) }

// TargetLink returns the address of the page of a placement on a cluster.
func (p *page) TargetLink(id events.PlacementID, cluster string) string {
	return p.Link("target", "placement", id, "cluster", cluster)
}

// placementID reads a parameter as the CLI reads an argument: a bare name is in the console's namespace.
func (p *page) placementID(param string) events.PlacementID {
	name := strings.TrimSpace(p.Params.Get(param))
	if name == "" || strings.Contains(name, "/") {
		return events.PlacementID(name)
	}
	return events.NewPlacementID(p.Namespace, name)
}

// With returns the page's own address with some parameters changed.
func (p *page) With(pairs ...any) string { return address(p.View, maps.Clone(p.Params), pairs) }

func address(view string, params url.Values, pairs []any) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		params.Set(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	maps.DeleteFunc(params, func(_ string, values []string) bool { return values[0] == "" })
	if len(params) == 0 {
		return view
	}
	return view + "?" + params.Encode()
}

// Ago says how long before the page's moment something happened.
func (p *page) Ago(t time.Time) string {
	switch age := p.Shown.Time.Sub(t); {
	case t.IsZero():
		return ""
	case age < 10*time.Second:
		return "just now"
	default:
		return duration.HumanDuration(age) + " ago"
	}
}

// Left gives the seconds from the page's moment to another, or 0 if that has passed.
func (p *page) Left(t time.Time) int64 { return max(t.Unix()-p.Shown.Time.Unix(), 0) }

// pager is the part of a long list that a page shows.
type pager struct {
	Noun            string
	From, To, Total int
	// Previous and Next are addresses, or empty at the ends.
	Previous, Next string
}

// paged cuts out the part of a list that the parameter named noun asks for.
func paged[T any](p *page, noun string, list []T, size int) ([]T, pager) {
	param := noun + "-from"
	from, _ := strconv.Atoi(p.Params.Get(param)) // Anything else is the start.
	from = max(0, min(from, len(list)-1)) / size * size
	part := pager{Noun: noun, From: from + 1, To: min(from+size, len(list)), Total: len(list)}
	if from > 0 {
		part.Previous = p.With(param, from-size)
	}
	if part.To < len(list) {
		part.Next = p.With(param, part.To)
	}
	return list[from:part.To], part
}
