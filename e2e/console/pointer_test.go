package console

import (
	"errors"
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// point is a place in the window.
type point struct{ X, Y float64 }

// find waits for the enabled link or button with a text, in the part of the page that holds
// another. It brings that into view and returns its middle.
func (b *browser) find(part, label string) (at point) {
	b.Helper()
	rig.Eventually(b, func() error {
		err := b.try(chromedp.Evaluate(fmt.Sprintf(`(() => {
			if (!document.getElementById("connection")?.innerText) return {}; // The scripts have yet to run.
			const found = [...document.querySelectorAll("dialog[open], .card, .top")].filter(c => c.innerText.includes(%q))
				.flatMap(c => [...c.querySelectorAll("a[href], button:enabled")]).find(e => e.innerText.trim() === %q);
			found?.scrollIntoView({block: "nearest"});
			const box = found?.getClientRects()[0];
			return box ? {X: box.x + box.width / 2, Y: box.y + box.height / 2} : {};
		})()`, part, label), &at))
		if err != nil || at != (point{}) {
			return err
		}
		shown, err := b.text()
		return errors.Join(errors.New("no "+label+" in: "+shown), err)
	})
	return at
}

func (b *browser) rest(at point) { b.do(chromedp.MouseEvent(input.MouseMoved, at.X, at.Y)) }

// click clicks some times in quick succession, and leaves the pointer there.
func (b *browser) click(at point, times int) {
	b.rest(at)
	for n := range times {
		b.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(n+1)))
	}
}

// under returns the text of the button under a point, in brackets if it is disabled.
func (b *browser) under(at point) string {
	return eval[string](b, fmt.Sprintf(`(e => e.tagName !== "BUTTON" ? e.tagName : e.disabled ? "[" + e.innerText + "]" : e.innerText)(document.elementFromPoint(%f, %f))`, at.X, at.Y))
}

// press clicks a link or a button, and takes the pointer away.
func (b *browser) press(part, label string) {
	b.Helper()
	b.click(b.find(part, label), 1)
	b.rest(point{1, 1})
}

// confirm presses a button, and answers its question, which must have each text.
func (b *browser) confirm(part, label string, question ...string) {
	b.Helper()
	b.press(part, label)
	b.see(question...)
	if eval[bool](b, `!document.getElementById("question-reason").hidden`) {
		b.do(chromedp.SendKeys("#question-reason", "the <shop> is down", chromedp.ByQuery))
	}
	b.press("Go back", label)
}
