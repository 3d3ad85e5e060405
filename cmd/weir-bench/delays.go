package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"weir/sensor/live/lab"
)

const (
	alertSamples, inlineSamples = 200, 5000
	// backgroundRate is the web traffic beside which alerts are timed, in bits a second.
	backgroundRate = 200e6
)

// browser is a client's connection to nginx.
type browser struct {
	net.Conn
	in *bufio.Reader
}

func (b *liveBench) serve(n *lab.Network) error {
	return n.Server.Nginx(b.folder, `access_log off; return 200 "hello";`)
}

func browse(n *lab.Network) (*browser, error) {
	conn, err := n.Client.Dial(lab.ServerIP + ":80")
	return &browser{conn, bufio.NewReader(conn)}, err
}

func (b *browser) get(target string) error {
	_ = b.SetDeadline(time.Now().Add(5 * time.Second))
	if _, err := io.WriteString(b, "GET "+target+" HTTP/1.1\r\n"+browserHeaders+"\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(b.in, nil)
	if err != nil {
		return err
	}
	return response.Body.Close() // which reads it
}

// percentiles returns the median, the 99th percentile and the highest.
func percentiles(samples []time.Duration) [3]time.Duration {
	slices.Sort(samples)
	return [3]time.Duration{samples[len(samples)/2], samples[(len(samples)*99+99)/100-1], samples[len(samples)-1]}
}

// alertDelay times attacks from just before they are sent until their alerts can be read from eve.json.
func (b *liveBench) alertDelay(n *lab.Network) error {
	g, err := newGenerator(n, web, b.size/4)
	if err != nil {
		return err
	}
	defer g.link.Close()
	if err := b.serve(n); err != nil {
		return err
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "from request to alert\tmedian ms\tp99\thighest")
	for _, busy := range []bool{false, true} {
		job, err := b.launchWeir(n, "alerts: {repeat-limit: 0}", "live", "-i", "span0")
		if err != nil {
			return err
		}
		link, background := "quiet link", make(chan error, 1)
		enough := func(samples int) bool { return samples == alertSamples }
		if busy {
			link, enough = fmt.Sprintf("beside %.0f Mbit/s of web traffic", backgroundRate/1e6), func(int) bool { return len(background) > 0 }
			go func() {
				_, err := g.send(backgroundRate, 10*time.Second)
				background <- err
			}()
		} else {
			background <- nil
		}
		samples, err := b.timeAlerts(n, enough)
		if err := errors.Join(err, <-background, stop(job)); err != nil {
			return err
		}
		p := percentiles(samples)
		fmt.Fprintf(table, "%s, %d alerts\t%.1f\t%.1f\t%.1f\n", link, len(samples), p[0].Seconds()*1e3, p[1].Seconds()*1e3, p[2].Seconds()*1e3)
	}
	return nil
}

func (b *liveBench) timeAlerts(n *lab.Network, enough func(samples int) bool) (samples []time.Duration, err error) {
	client, err := browse(n)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	events, err := os.Open(filepath.Join(b.logs(), "eve.json"))
	if err != nil {
		return nil, err
	}
	defer events.Close()
	for lines := bufio.NewReaderSize(events, 1<<20); len(samples) == 0 || !enough(len(samples)); {
		time.Sleep(rand.N(30 * time.Millisecond)) // so as not to keep step with the sensor's timers
		// Each value is new, and so in no cache.
		mark, start := fmt.Sprint("probe", rand.Uint64()), time.Now()
		if err := client.get("/item?id=" + mark + "%27+UNION+SELECT+name,password+FROM+users--+"); err != nil {
			return nil, err
		}
		if err := awaitAlert(lines, mark); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(start))
	}
	return samples, nil
}

// awaitAlert follows a growing log until an alert holds mark.
func awaitAlert(lines *bufio.Reader, mark string) error {
	var line []byte
	for start := time.Now(); time.Since(start) < 5*time.Second; {
		piece, err := lines.ReadSlice('\n')
		if line = append(line, piece...); err != nil {
			time.Sleep(500 * time.Microsecond)
			continue
		}
		if bytes.Contains(line, []byte(`"event_type":"alert"`)) && bytes.Contains(line, []byte(mark)) {
			return nil
		}
		line = line[:0]
	}
	return errors.New("an attack raised no alert")
}

// inlineDelay times round trips, which cross the sensor twice, against those that the kernel forwards alone.
func (b *liveBench) inlineDelay(n *lab.Network) error {
	if err := b.serve(n); err != nil {
		return err
	}
	cases := []struct {
		name string
		args []string
	}{{"awaiting no verdict", []string{}}, {"held for the models", []string{"--block-models"}}, {"the kernel alone", nil}}
	results := make([][3]time.Duration, len(cases))
	for i, c := range cases {
		finish := func() error { return nil }
		if c.args != nil {
			job, err := b.launchWeir(n, "", append([]string{"inline", "left", "right"}, c.args...)...)
			if err != nil {
				return err
			}
			awaitIdle(job)
			finish = func() error { return stop(job) }
		}
		samples, err := timeRoundTrips(n)
		if err := errors.Join(err, finish()); err != nil {
			return err
		}
		results[i] = percentiles(samples)
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "request and response, inline\tmedian µs\tp99\thighest\tadded at p99")
	for i, p := range results {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", cases[i].name, p[0].Microseconds(), p[1].Microseconds(), p[2].Microseconds(), (p[1] - results[len(cases)-1][1]).Microseconds())
	}
	return table.Flush()
}

func timeRoundTrips(n *lab.Network) (samples []time.Duration, err error) {
	client, err := browse(n)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for random := rand.New(rand.NewPCG(1, 1)); len(samples) < inlineSamples; {
		time.Sleep(time.Millisecond) // in which the sensor goes to sleep
		target, start := "/search?q="+phrase(random, 5, "+"), time.Now()
		if err := client.get(target); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(start))
	}
	return samples, nil
}
