package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"weir/detectors/pdf/pdftest"
	"weir/reassembly/synth"
)

const (
	// attackMark stands in the URL of each attack, before its number.
	attackMark = "/attack/"
	// listedFile is on the soak's hash list, and soakRule is its only rule.
	listedFile = "An inert file, which the soak puts on a hash list.\n"
	soakRule   = `alert http any any -> any any (msg:"soak"; http.uri; content:"/forbidden"; sid:1;)` + "\n"
	// regulars are the hosts that keep coming back, and so are learnt. All other clients are seen once.
	regulars = 101
	// The first conversations bring more documents than weir remembers, so that its cache is full after the warm-up.
	documentsFirst = 40_000
)

// soakTraffic makes conversations without end, no two of them alike.
type soakTraffic struct {
	random *rand.Rand
	// open has the frames that each conversation has yet to send.
	open [][][]byte
	// begun counts conversations. events has those that they must give, by type.
	begun   uint32
	attacks int
	events  map[string]int
}

func newSoakTraffic() *soakTraffic {
	return &soakTraffic{random: rand.New(rand.NewPCG(1, 1)), events: map[string]int{}}
}

// next returns a frame. Unless more is set it begins no conversation, and returns nil when all have ended.
func (t *soakTraffic) next(more bool) []byte {
	const atOnce = 100
	for more && len(t.open) < atOnce {
		t.open = append(t.open, t.conversation())
	}
	if len(t.open) == 0 {
		return nil
	}
	i := t.random.IntN(len(t.open))
	frame := t.open[i][0]
	if t.open[i] = t.open[i][1:]; len(t.open[i]) == 0 {
		t.open = slices.Delete(t.open, i, i+1)
	}
	return frame
}

func (t *soakTraffic) conversation() [][]byte {
	t.begun++
	t.events["flow"]++
	c := synth.NewConn(t.begun)
	if t.random.IntN(4) > 0 {
		regular := netip.AddrFrom4([4]byte{10, 255, 0, byte(1 + t.begun%regulars)})
		c.Ends[synth.Client] = netip.AddrPortFrom(regular, c.Ends[synth.Client].Port())
	}
	switch draw := t.random.IntN(1000); {
	case draw < 5:
		return c.Exchange(t.attack()...)
	case t.begun <= documentsFirst:
	case draw < 50:
		return c.Open()[:1]
	case draw < 200:
		return t.lookUp(c)
	case draw < 280:
		return t.exchange(c, encrypted)
	case draw < 550:
		return t.exchange(c, browsing)
	case draw < 650:
		return t.exchange(c, download)
	}
	return t.exchange(c, document)
}

// exchange abandons one connection in twenty before its end, and leaves a hole in some long ones.
func (t *soakTraffic) exchange(c *synth.Conn, kind traffic) [][]byte {
	turns, port := kind(t.random)
	if port == 443 {
		t.events["tls"]++
	} else {
		t.events["http"] += len(turns) / 2
	}
	c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), port)
	frames := c.Exchange(turns...)
	switch draw, end := t.random.IntN(20), len(frames); {
	case draw == 0:
		return frames[:end-4]
	case draw == 1 && len(turns[len(turns)-1]) > 8*synth.MSS:
		return slices.Delete(frames, end-8, end-6)
	}
	return frames
}

// attack takes turns at one for the models, one for the hash list and one for the rule.
func (t *soakTraffic) attack() (turns []string) {
	target, body := fmt.Sprint(attackMark, t.attacks), "no"
	switch t.attacks % 3 {
	case 0:
		target += fmt.Sprintf("?id=%d%%27+UNION+SELECT+name,password+FROM+users--+", t.random.Uint32())
	case 1:
		body = string(zipped(phrase(t.random, 5, "-"), []byte(listedFile)))
	case 2:
		target += "/forbidden"
	}
	t.attacks++
	t.events["http"]++
	return []string{"GET " + target + " HTTP/1.1\r\n" + browserHeaders + "\r\n", message("HTTP/1.1 200 OK\r\n", "application/octet-stream", body)}
}

// lookUp asks for a new name, which does not exist.
func (t *soakTraffic) lookUp(c *synth.Conn) (frames [][]byte) {
	ends := [2]netip.AddrPort{c.Ends[synth.Client], netip.AddrPortFrom(c.Ends[synth.Server].Addr(), 53)}
	m := dnsmessage.Message{Header: dnsmessage.Header{ID: uint16(t.begun)}, Questions: []dnsmessage.Question{{
		Name: dnsmessage.MustNewName(fmt.Sprintf("h%x.shop.example.", t.random.Uint64())), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET,
	}}}
	for from := range ends {
		text, _ := m.Pack() // the name is valid
		frames = append(frames, synth.Datagram(ends[from], ends[1-from], text))
		m.Response, m.RCode = true, dnsmessage.RCodeNameError
	}
	t.events["dns"] += len(frames)
	return frames
}

// document downloads a new PDF: plain, in an archive or gzipped. A few are large enough to go to disk.
func document(random *rand.Rand) (turns []string, port uint16) {
	text := fmt.Appendln(nil, random.Uint64(), phrase(random, 40, " "))
	if random.IntN(1000) == 0 {
		text = append(text, strings.Repeat(phrase(random, 20, " "), 12000)...)
	}
	content, head := pdftest.File{Objects: []string{pdftest.Stream("", text)}}.Build(), "HTTP/1.1 200 OK\r\n"
	switch random.IntN(10) {
	case 0, 1, 2:
		content = zipped("offer.pdf", content)
	case 3:
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the level is valid, and a buffer takes everything
		_, _ = w.Write(content)
		_ = w.Close()
		content, head = packed.Bytes(), head+"Content-Encoding: gzip\r\n"
	}
	return []string{
		fmt.Sprintf("GET /offers/%d HTTP/1.1\r\n%s\r\n", random.Uint32(), browserHeaders), message(head, "application/octet-stream", string(content)),
	}, 80
}

func zipped(name string, content []byte) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	member, _ := w.Create(name) // a buffer takes everything
	_, _ = member.Write(content)
	_ = w.Close()
	return archive.Bytes()
}
