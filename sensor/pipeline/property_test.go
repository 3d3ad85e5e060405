package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/tally"
)

const listedFile = "a file that is on the block list"

func blockList(t *testing.T) string {
	t.Helper()
	return listOf(t, listedFile)
}

func sized(head, body string) string {
	return fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s", head, len(body), body)
}

// conversation returns the turns of a connection that uses most of HTTP/1, with four alerts in it.
func conversation() []string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(listedFile))
	w.Close()
	upload := "--B\r\nContent-Disposition: form-data; name=note\r\n\r\nsee " + marker + "\r\n" +
		"--B\r\nContent-Disposition: form-data; name=f; filename=a.exe\r\n\r\nMZ" + strings.Repeat("code ", 300) + marker + "\r\n--B--\r\n"
	return []string{
		"GET /search?q=" + url.QueryEscape(marker) + " HTTP/1.1\r\nHost: Shop.Example:8080\r\n\r\nHEAD /head HTTP/1.1\r\n\r\nGET /listed HTTP/1.1\r\n\r\n",
		sized("HTTP/1.1 500 Oops", "error") + "HTTP/1.1 200 OK\r\nContent-Length: 77\r\n\r\n" +
			fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n",
				zipped.Bytes()[:9], zipped.Len()-9, zipped.Bytes()[9:]),
		fmt.Sprintf("POST /upload HTTP/1.1\r\nExpect: 100-continue\r\nContent-Type: multipart/form-data; boundary=B\r\nContent-Length: %d\r\n\r\n", len(upload)),
		"HTTP/1.1 100 Continue\r\n\r\n",
		upload,
		"HTTP/1.1 204 Done\r\n\r\n",
		"GET /last HTTP/1.0\r\n\r\n",
		"HTTP/1.0 200 OK\r\n\r\nended by close",
	}
}

// mangle sends the turns in random segments that overlap, repeat and come in any order.
func mangle(random *rand.Rand, c *synth.Conn, turns []string) [][]byte {
	c.Next = [2]uint32{-random.Uint32N(3000), random.Uint32()}
	frames, largest := c.Open(), 1<<random.IntN(11)
	if random.IntN(4) == 0 {
		frames = nil
	}
	for i, turn := range turns {
		from := packet.Side(i % 2)
		for at := 0; at < len(turn); {
			start, end := max(at-random.IntN(3), 0), min(at+1+random.IntN(largest), len(turn))
			frames, at = append(frames, c.SegmentAt(from, c.Next[from]+uint32(start), packet.ACK, []byte(turn[start:end]))), end
		}
		c.Next[from] += uint32(len(turn))
	}
	frames = append(frames, c.Close()...)
	for range random.IntN(len(frames)) {
		frames = slices.Insert(frames, random.IntN(len(frames)), frames[random.IntN(len(frames))])
	}
	reach := []int{1, 4, len(frames)}[random.IntN(3)]
	for i := range frames {
		j := min(i+random.IntN(reach), len(frames)-1)
		frames[i], frames[j] = frames[j], frames[i]
	}
	return frames
}

func TestSegmentationOrderAndDuplicationChangeNoContent(t *testing.T) {
	s, turns := newSensor(t, blockList(t)), conversation()
	s.replay(saveCapture(t, synth.NewConn(1).Exchange(turns...), 0))
	want := s.content("http", "fileinfo", "alert")
	if alerts, files, transactions := s.content("alert"), s.content("fileinfo"), s.content("http"); len(alerts) != 4 || len(files) != 4 || len(transactions) != 5 {
		t.Fatalf("the plain conversation gave:\n%s", strings.Join(want, "\n"))
	}
	for seed := range uint64(150) {
		s.replay(saveCapture(t, mangle(rand.New(rand.NewPCG(seed, 3)), synth.NewConn(1), turns), 0))
		if got := s.content("http", "fileinfo", "alert"); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n%s\nwant\n%s", seed, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// busyLink interleaves connections of all kinds, many of them from one scanner, and loses some frames.
func busyLink(random *rand.Rand) (frames [][]byte) {
	var open [][][]byte
	turns := conversation()
	for n := uint32(0); n < 1500 || len(open) > 0; {
		for ; n < 1500 && len(open) < 40; n++ {
			c := synth.NewConn(n)
			switch n % 4 {
			case 0:
				c.Ends = [2]netip.AddrPort{netip.AddrPortFrom(netip.MustParseAddr("2001:db8::1"), uint16(2000+n)), netip.MustParseAddrPort("[2001:db8::2]:80")}
				open = append(open, c.Exchange(turns[:2]...))
			case 1:
				open = append(open, c.Exchange(turns...))
			case 2:
				open = append(open, c.Exchange(turns...)[random.IntN(5):6+random.IntN(5)])
			case 3:
				open = append(open, [][]byte{synth.IPFrame(c.Ends[0].Addr(), c.Ends[1].Addr(), packet.UDP, make([]byte, 20))})
			}
		}
		i := random.IntN(len(open))
		if random.IntN(50) > 0 {
			frames = append(frames, open[i][0])
		}
		if open[i] = open[i][1:]; len(open[i]) == 0 {
			open = slices.Delete(open, i, i+1)
		}
	}
	return frames
}

func TestWorkersChangeNoEvent(t *testing.T) {
	s := newSensor(t, blockList(t))
	path := saveCapture(t, busyLink(rand.New(rand.NewPCG(4, 4))), 7*time.Millisecond)
	var wantEvents, wantHealth []byte
	for _, workers := range []int{1, 2, 3, 8} {
		s.config.Workers = workers
		report := s.replay(path, path)
		events, health := s.log("eve.json"), s.log("health.json")
		health = health[:bytes.LastIndex(health, []byte(`"detectors"`))] // their counters depend on the batches
		if workers == 1 {
			wantEvents, wantHealth = events, health
			if report.Counts[tally.SuppressedAlerts] == 0 || report.Oddities["tcp.gap"] == 0 || !bytes.Contains(events, []byte(`"reason":"timeout"`)) {
				t.Fatalf("the capture lacks repeats, gaps or time-outs: %+v", report.Tally)
			}
		}
		if !bytes.Equal(events, wantEvents) || !bytes.Equal(health, wantHealth) {
			t.Errorf("the logs of %d workers differ from those of one", workers)
		}
	}
}

// Workers take turns at downloads in ranges, here also within ticks and after resets.
func TestJoinedDownloadsDoNotDependOnTheNumberOfWorkers(t *testing.T) {
	const downloads = 60
	var starts, ends [][]byte
	for n := range downloads {
		content, request := "MZ"+strings.Repeat("x", 3000+n)+marker, []byte(strings.Replace(get, "file", fmt.Sprint(n), 1))
		first, reply := sameHosts(uint16(2*n)), sized("HTTP/1.1 200 OK", content)
		starts = slices.Concat(starts, first.Open(), first.Send(synth.Client, request), first.Send(synth.Server, []byte(reply[:2000])),
			sameHosts(uint16(2*n+1)).Exchange(string(request), part(content, 1000, len(content))))
		if n%2 == 0 {
			starts = append(starts, first.Segment(synth.Client, packet.RST, nil))
		}
		if n%4 == 0 {
			starts = append(starts, first.Send(synth.Server, []byte(reply[2000:2100]))...)
		}
		ends = append(ends, first.Segment(synth.Server, packet.RST, nil))
	}
	s, path := newSensor(t), saveCapture(t, append(starts, ends...), 20*time.Millisecond)
	var want []byte
	for _, workers := range []int{1, 2, 7} {
		s.config.Workers = workers
		if r := s.replay(path); r.Counts[tally.Alerts]+r.Counts[tally.SuppressedAlerts] < downloads {
			t.Fatalf("%d workers: %d alerts", workers, r.Counts[tally.Alerts])
		}
		got, _, _ := bytes.Cut(s.log("eve.json"), []byte(`"event_type":"stats"`))
		if want == nil {
			want = got
		} else if !bytes.Equal(got, want) {
			t.Errorf("%d workers give another log", workers)
		}
	}
}
