package cli

import (
	"context"
	"time"
)

// whileWaiting prints a line after a second and then every five, until stop is
// called. Nothing else may write to standard error meanwhile.
func (a *App) whileWaiting(line func() string) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for start, pause := time.Now(), time.Second; ; pause = 5 * time.Second {
			select {
			case <-stopping:
				return
			case <-time.After(pause):
				a.Progress("%s (%s)", line(), time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// slowly runs a read that may have to fold much of the log.
func slowly[T any](app *App, read func() (T, error)) (T, error) {
	defer app.whileWaiting(func() string { return "reading the log" })()
	return read()
}

// interrupted turns the end of a command that runs until Ctrl-C into success.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
