//go:build browser

package main

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browser is an analyst with Chromium. The test fails if a page throws, opens a dialog, breaks its
// content security policy, or asks for anything that is not the console's.
type browser struct {
	analyst
	ctx context.Context
}

func newBrowser(a analyst) browser {
	path, err := exec.LookPath("chromium")
	a.must(err)
	// chromedp turns the sandbox off for root, and only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1300, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Env("TZ=UTC"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(a.Context()), options...)
	ctx, _ = chromedp.NewContext(ctx)
	a.Cleanup(stopBrowser)
	own := regexp.MustCompile(`^(http://127\.0\.0\.1:\d+/|file:|data:|blob:)`)
	a.must(chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			a.Errorf("the page threw: %v", e.ExceptionDetails.Exception)
		case *page.EventJavascriptDialogOpening:
			a.Errorf("a script from the traffic ran: %s", e.Message)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				a.Error(e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !own.MatchString(e.Request.URL) {
				a.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	}))
	return browser{a, ctx}
}

// serve starts the console, and returns its link.
func (a analyst) serve(logs string) (link string, stop func()) {
	command := a.command("console", logs, "--listen", "127.0.0.1:0")
	out, err := command.StdoutPipe()
	a.must(err)
	signal := a.start(command)
	line, err := bufio.NewReader(out).ReadString('\n')
	a.must(err)
	return regexp.MustCompile(`http\S+`).FindString(line), func() { signal(syscall.SIGTERM) }
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

func (b browser) open(link string) { b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link)) }

// evaluate returns the value of a script, as text.
func (b browser) evaluate(script string, args ...any) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+fmt.Sprintf(script, args...)+")))()", chromedp.EvalAwaitPromise))
	b.must(err)
	return text
}

// find waits for an element that has a text, and returns the script that gives it.
func (b browser) find(selector, text string) string {
	b.Helper()
	script := fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
	for start := time.Now(); b.evaluate("%s", script) == "undefined"; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			b.Fatalf("no %s has %q in:\n%s", selector, text, b.evaluate("document.body.innerText"))
		}
	}
	return script
}

func (b browser) see(selector, text string) {
	b.Helper()
	b.find(selector, text)
}

// click presses the mouse where an element is, so that one that is covered is not clicked.
func (b browser) click(selector, text string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.middleOf(selector, text)))
}

// drag pulls the mouse across the middle of an element.
func (b browser) drag(selector string) {
	b.Helper()
	x, y := b.middleOf(selector, "")
	left := []chromedp.MouseOption{chromedp.ButtonLeft, chromedp.ClickCount(1)}
	b.do(chromedp.MouseEvent("mouseMoved", x-300, y), chromedp.MouseEvent("mousePressed", x-300, y, left...),
		chromedp.MouseEvent("mouseMoved", x+300, y, left...), chromedp.MouseEvent("mouseReleased", x+300, y, left...))
}

func (b browser) middleOf(selector, text string) (x, y float64) {
	b.Helper()
	_, err := fmt.Sscan(b.evaluate(`((e) => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); return [r.x + r.width / 2, r.y + r.height / 2].join(" ") })(%s)`, b.find(selector, text)), &x, &y)
	b.must(err)
	return x, y
}

func (b browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }
