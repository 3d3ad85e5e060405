package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

const (
	chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
	blocked = `"action":"blocked"`
)

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

func zipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	w.Close()
	return out.String()
}

// download is a response in segments. The one at index last ends the content.
type download struct {
	segments []string
	last     int
}

func downloadsOf(file string) map[string]download {
	start, end, coded := file[:9], file[9:], zipped(file)
	head := strings.TrimSuffix(sized("HTTP/1.1 200 OK", file), file)
	return map[string]download{
		"with a length":  {[]string{head + start, end}, 1},
		"chunked":        {[]string{chunked + "\r\n" + chunk(start), chunk(end), "0\r\n", "\r\n"}, 1},
		"ended by close": {[]string{"HTTP/1.1 200 OK\r\n\r\n" + start, end}, 1},
		"coded":          {[]string{chunked + "Content-Encoding: gzip\r\n\r\n" + chunk(coded[:9]), chunk(coded[9:]), "0\r\n", "\r\n"}, 1},
	}
}

func (c *call) download(d download) {
	c.say(synth.Client, get)
	c.say(synth.Server, d.segments...)
	c.wire.send(c.Segment(synth.Server, packet.FIN|packet.ACK, nil))
}

func TestBlockedFileNeverArrivesWhole(t *testing.T) {
	for _, file := range []string{listedFile, "MZ and then " + marker} {
		w := newSensor(t, blockList(t)).listen(&pipeline.Inline{BlockModels: file != listedFile, Deadline: time.Minute})
		port := uint16(0)
		for name, d := range downloadsOf(file) {
			port++
			c := w.dial(port)
			c.download(d)
			w.await("block", func() bool { return strings.Count(w.events.String(), blocked) == int(port) })
			// The sender tries again.
			w.send(c.SegmentAt(synth.Server, c.isn[synth.Server]+uint32(len(d.segments[0])), packet.ACK, []byte(d.segments[1])))
			if got := c.received(synth.Server); got != d.segments[0] {
				t.Errorf("%s: the client got %q", name, got)
			}
		}
		if r := w.stop(); r.Counts[tally.Alerts] != 4 || w.resets < 8 {
			t.Errorf("%d alerts, %d resets", r.Counts[tally.Alerts], w.resets)
		}
	}
}

func TestCleanDownloadsArriveByteForByte(t *testing.T) {
	w := newSensor(t, blockList(t)).listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute})
	port := uint16(0)
	for name, d := range downloadsOf("MZ" + strings.Repeat("harmless", 900)) {
		port++
		c := w.dial(port)
		c.download(d)
		w.await(name, func() bool { return c.received(synth.Server) == strings.Join(d.segments, "") })
	}
	if r := w.stop(); r.Counts[tally.Forwarded] != r.Counts[tally.Packets] || w.resets > 0 {
		t.Errorf("%d of %d packets went on", r.Counts[tally.Forwarded], r.Counts[tally.Packets])
	}
}

func TestModelsBlockOnlyWhereThatIsTurnedOn(t *testing.T) {
	for _, on := range []bool{false, true} {
		w := newSensor(t).listen(&pipeline.Inline{BlockModels: on, Deadline: time.Minute})
		whole, headFirst := w.dial(1), w.dial(2)
		whole.say(synth.Client, probe)
		headFirst.say(synth.Client, "POST /?p="+marker+" HTTP/1.1\r\nContent-Length: 3\r\n\r\n", "a=1")
		w.await("alerts", func() bool { return strings.Count(w.events.String(), `"event_type":"alert"`) == 2 })
		if arrived := whole.received(synth.Client) + headFirst.received(synth.Client); (arrived == "") != on || (strings.Count(w.events.String(), blocked) == 2) != on {
			t.Errorf("blocking %v: the server got %q\n%s", on, arrived, &w.events)
		}
	}
}

func TestLateVerdictFailsOpenUnlessToldOtherwise(t *testing.T) {
	for _, closed := range []bool{false, true} {
		w := newSensor(t).listen(&pipeline.Inline{BlockModels: true, FailClosed: closed, Deadline: 30 * time.Millisecond})
		c := w.dial(1)
		c.say(synth.Client, "GET /?q="+slowMarker+marker+" HTTP/1.1\r\n\r\n")
		w.awaitEvent(`"event_type":"alert"`)
		if r := w.stop(); r.Oddities[pipeline.VerdictLate] != 1 || (c.received(synth.Client) == "") != closed || strings.Contains(w.events.String(), blocked) != closed {
			t.Errorf("fail closed %v: %v\n%s", closed, r.Oddities, &w.events)
		}
	}
}

func TestResumedDownloadIsStillBlocked(t *testing.T) {
	w := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute})
	w.dial(1).download(downloadsOf(listedFile)["with a length"])
	first := w.dial(2)
	first.say(synth.Client, strings.Replace(get, "file", "other", 1))
	first.say(synth.Server, part(listedFile, 0, 9))
	for i, request := range []string{get, get, strings.Replace(get, "file", "other", 1), strings.Replace(get, "file", "other", 1)} {
		c := w.dial(3 + uint16(i))
		c.say(synth.Client, request)
		if c.say(synth.Server, part(listedFile, 9, len(listedFile))); c.received(synth.Server) != "" {
			t.Errorf("try %d got the rest", i)
		}
	}
	if r := w.stop(); r.Counts[tally.Alerts] != 5 || first.received(synth.Server) == "" {
		t.Errorf("%s", &w.events)
	}
}

func TestWhatIsForwardedIsWhatWasInspected(t *testing.T) {
	decoy, cut := strings.Replace(probe, marker, "xxxxxxxxxxx", 1), strings.Index(probe, marker)+3
	at := func(c *call, offset int, text string) []byte {
		return c.SegmentAt(synth.Client, c.isn[synth.Client]+uint32(offset), packet.ACK, []byte(text))
	}
	for name, trick := range map[string]func(c *call) [][]byte{
		"overlap":          func(c *call) [][]byte { return [][]byte{at(c, 0, decoy), at(c, 0, probe)} },
		"overlap in queue": func(c *call) [][]byte { return [][]byte{at(c, 1, decoy[1:]), at(c, 1, probe[1:]), at(c, 0, "G")} },
		"reordered":        func(c *call) [][]byte { return [][]byte{at(c, cut, probe[cut:]), at(c, 0, probe[:cut])} },
		"false FIN": func(c *call) [][]byte {
			return [][]byte{at(c, 0, probe[:cut]), c.SegmentAt(synth.Client, c.isn[synth.Client]+uint32(cut), packet.FIN|packet.ACK, nil), at(c, cut, probe[cut:])}
		},
		"reordered midstream": func(c *call) [][]byte {
			c.Conn = sameHosts(2)
			c.Next = c.isn
			return [][]byte{at(c, cut, probe[cut:]), at(c, 0, probe[:cut])}
		},
	} {
		w := newSensor(t).listen(&pipeline.Inline{BlockModels: true, Deadline: time.Minute})
		c := w.dial(1)
		w.send(trick(c)...)
		w.stop()
		for _, frame := range w.forwarded {
			if bytes.Contains(frame, []byte(marker)) {
				t.Errorf("%s: the attack was forwarded", name)
			}
		}
		if got := c.received(synth.Client); got == probe {
			t.Errorf("%s: the server got %q", name, got)
		}
	}
}
