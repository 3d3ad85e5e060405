package mail

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weir/reassembly/lines"
	"weir/reassembly/packet"
)

const (
	maxSection = 128
	maxAsked   = 32
	// maxStructures bounds the bytes that are remembered of messages' structures.
	maxStructures = 1 << 20
	partOverhead  = 128
)

// place is a section of a message, such as "2.1". The whole message is the empty section.
type place struct {
	number  uint64
	section string
}

// described is what the server said of a section.
type described struct {
	header header
	size   int64
}

type span struct{ start, size int64 }

// fetching is the state of IMAP's FETCH.
type fetching struct {
	// number is that of the message in the response being read, or zero.
	number        uint64
	structures    map[place]described
	structureSize int
	// asked holds the latest requests for slices, by which a short last one is known.
	asked []span
	// sliced is the section that is being fetched slice by slice.
	sliced struct {
		place   place
		message *message
		next    int64
		last    bool
	}
}

func cutFetch(untagged []byte) (number uint64, ok bool) {
	digits, rest := cutTag(untagged)
	if !lines.HasPrefix(rest, "FETCH ") && !lines.HasPrefix(rest, "UIDFETCH ") {
		return 0, false
	}
	number, err := strconv.ParseUint(string(digits), 10, 32)
	return number, err == nil
}

var sliceRequest = regexp.MustCompile(`\]<(\d{1,15})\.(\d{1,15})>`)

func (f *fetching) noteSlices(command []byte) {
	for _, match := range sliceRequest.FindAllSubmatch(command, maxAsked) {
		start, _ := strconv.ParseInt(string(match[1]), 10, 64)
		size, _ := strconv.ParseInt(string(match[2]), 10, 64)
		f.asked = append(f.asked[max(len(f.asked)-maxAsked, 0):], span{start, size})
	}
}

// learn remembers what a line of a FETCH response says of the message's parts.
func (f *fetching) learn(line []byte) {
	if _, rest, found := bytes.Cut(line, []byte("RFC822.SIZE ")); found {
		size, _ := parseList(rest, 0)
		f.describe("", described{size: size.integer()})
	}
	_, rest, found := bytes.Cut(line, []byte("BODYSTRUCTURE "))
	if found {
		structure, _ := parseList(rest, 0)
		f.walk(structure, "", true)
	}
}

func (f *fetching) describe(section string, d described) {
	if f.structureSize > maxStructures {
		f.forget()
	}
	if f.structures == nil {
		f.structures = map[place]described{}
	}
	f.structures[place{f.number, section}] = d
	f.structureSize += partOverhead + len(section) + len(d.header.name) + len(d.header.boundary)
}

func (f *fetching) forget() { f.structures, f.structureSize = nil, 0 }

// item is the name of what a literal holds, such as BODY[2]<4096>.
type item struct {
	section string
	// decoded is set for BINARY, and start is negative unless it is a slice.
	decoded bool
	start   int64
}

// parseItem reads the name at the end of text. It fails for what has no content, such as headers.
func parseItem(text []byte) (it item, ok bool) {
	name := strings.ToUpper(string(text[max(len(text)-maxSection, 0):]))
	name = name[strings.LastIndexAny(name, " (")+1:]
	kind, rest, _ := strings.Cut(name, "[")
	section, origin, _ := strings.Cut(rest, "]")
	it = item{section: section, decoded: kind == "BINARY", start: -1}
	if start, err := strconv.ParseUint(strings.Trim(origin, "<>"), 10, 62); err == nil {
		it.start = int64(start)
	}
	if kind == "RFC822.TEXT" {
		it.section = "TEXT"
	}
	isContent := kind == "BODY" || kind == "BINARY" || kind == "RFC822" || kind == "RFC822.TEXT"
	return it, isContent && !strings.Contains(section, "HEADER") && !strings.HasSuffix(section, "MIME")
}

// fetched returns the message that takes the literal after text, or nil.
func (i *imap) fetched(from packet.Side, text []byte, size int64) *message {
	it, ok := parseItem(text)
	if !ok {
		return nil
	}
	at := place{i.number, it.section}
	if it.start < 0 {
		return i.openSection(from, at, it)
	}
	s := &i.sliced
	if s.message == nil || s.place != at || s.next != it.start {
		i.endSlices(false)
		if s.place, s.message = at, i.openSection(from, at, it); it.start > 0 {
			s.message.root.gap()
		}
	}
	s.next = it.start + size
	asked := slices.IndexFunc(i.asked, func(a span) bool { return a.start == it.start })
	s.last = size == 0 || !it.decoded && s.next == i.structures[at].size
	if asked >= 0 {
		s.last = s.last || size < i.asked[asked].size
		i.asked = slices.Delete(i.asked, asked, asked+1)
	}
	return s.message
}

func (f *fetching) endSlices(whole bool) {
	if f.sliced.message != nil {
		f.sliced.message.end(whole)
		f.sliced.message = nil
	}
}

func (i *imap) openSection(from packet.Side, at place, it item) *message {
	m := i.newMessage(from)
	if at.section == "" {
		m.begin()
		return m
	}
	d, known := i.structures[at]
	if !known {
		// A client may know the structure from an earlier session. A message's own text comes first.
		first := strings.HasSuffix(at.section, "TEXT") || at.section == "1" || strings.HasPrefix(at.section, "1.")
		d.header = header{encoding: guessed, attached: !first}
	}
	if it.decoded {
		d.header.encoding = verbatim
	}
	m.facts.Begun, m.root = true, m.newBody(&d.header, 0)
	return m
}
