// Package console drives pennant console in headless Chromium.
//
// With -screenshots DIR it saves each view, light and dark, wide and narrow.
package console

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this folder")

// browser is a tab with a console open in it.
type browser struct {
	*testing.T
	ctx context.Context
	// base is the address that each view's name is added to.
	base string

	mu sync.Mutex
	// link is the one that the console printed.
	link   string
	faults []string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("no Chromium is on PATH: install it, on Debian with `apt-get install chromium`")
	return ""
}

func startConsole(t *testing.T, r *rig.Rig, flags ...string) (link string) {
	process := rig.Must(r.Start("console", rig.Must(rig.Binary("pennant"))(t), append([]string{"console"}, flags...)...))(t)
	rig.Check(t, process.Await(t.Context(), func() error {
		if link = regexp.MustCompile(`http://\S+\n`).FindString(process.Output()); link == "" {
			return errors.New("no link yet")
		}
		return nil
	}))
	return strings.TrimSpace(link)
}

func openBrowser(t *testing.T, link string) *browser {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	b := &browser{T: t, ctx: ctx}
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		if len(b.faults) > 0 {
			t.Errorf("in the browser: %q", b.faults)
		}
	})
	chromedp.ListenTarget(ctx, func(event any) { b.observe(event) })
	rig.Check(t, chromedp.Run(ctx))
	b.open(link)
	return b
}

func (b *browser) open(link string) {
	b.mu.Lock()
	b.link = link
	b.mu.Unlock()
	b.do(chromedp.EmulateViewport(1360, 850), chromedp.Navigate(link), chromedp.Location(&b.base))
	b.base = strings.TrimSuffix(b.base, "fleet")
}

// observe notes scripts that fail and requests that leave the console.
func (b *browser) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, e.ExceptionDetails.Error())
	case *network.EventRequestWillBeSent:
		origin := regexp.MustCompile(`^http://[^/]+/`).FindString(b.link)
		if url := e.Request.URL; strings.HasPrefix(e.DocumentURL, origin) && !strings.HasPrefix(url, origin) && !strings.HasPrefix(url, "data:") {
			b.faults = append(b.faults, "a request to "+url)
		}
	}
}

// try is for waits, which must outlast the errors that a navigation causes.
func (b *browser) try(actions ...chromedp.Action) error {
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	return chromedp.Run(ctx, actions...)
}

func (b *browser) do(actions ...chromedp.Action) {
	b.Helper()
	rig.Check(b, b.try(actions...))
}

func (b *browser) visit(view string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + view))
}

func eval[T any](b *browser, expression string) (value T) {
	b.Helper()
	b.do(chromedp.Evaluate(expression, &value))
	return value
}

// see waits, without reloading, until the page shows each text and none that begins with "!".
// A toast goes after some seconds, so wait for it first, and by itself.
func (b *browser) see(texts ...string) {
	b.Helper()
	rig.Eventually(b, func() error {
		shown, err := b.text()
		if err != nil {
			return err
		}
		for _, text := range texts {
			if absent, negated := strings.CutPrefix(text, "!"); strings.Contains(strings.ToLower(shown), strings.ToLower(absent)) == negated {
				return fmt.Errorf("want %q in: %s", text, shown)
			}
		}
		return nil
	})
}

// look checks that a view fits a wide and a narrow window, and saves it if asked.
func (b *browser) look(name, view string) {
	b.Helper()
	b.visit(view)
	b.see("!cannot be shown")
	b.do(chromedp.WaitVisible("#connection[class=good], #connection[class=idle]", chromedp.ByQuery))
	for _, width := range []int64{390, 1360} {
		b.do(chromedp.EmulateViewport(width, 850))
		if over := eval[int](b, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
			b.Errorf("%s is %d pixels too wide for a window of %d", name, over, width)
		}
		b.save(fmt.Sprint(name, "-", width))
	}
}

// save writes a dark and a light screenshot, if asked.
func (b *browser) save(name string) {
	for _, scheme := range []string{"dark", "light"} {
		if *screenshots != "" {
			var image []byte
			b.do(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}), chromedp.FullScreenshot(&image, 100))
			rig.Check(b, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), image, 0o644))
		}
	}
}

// text returns what the page shows, on one line. That is nothing, or an error, while a link is being followed.
func (b *browser) text() (shown string, err error) {
	err = b.try(chromedp.Evaluate(`document.body?.innerText ?? ""`, &shown))
	return strings.Join(strings.Fields(shown), " "), err
}
