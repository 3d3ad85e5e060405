// Package smb carves the files that are read and written over SMB 1, 2 and 3.
//
// A reader per side cuts the stream into commands. smb1.go and smb2.go interpret those, and
// both use the same requests, handles and transfers.
package smb

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	// maxPending is the most credits that Windows and Samba grant.
	maxPending = 8192
	maxHandles = 4096
	maxTrees   = 1024

	connOverhead  = 1536
	entryOverhead = 448
)

const (
	statusSuccess   = 0
	statusPending   = 0x103
	statusEndOfFile = 0xC0000011
)

// Protocol is SMB over TCP, with or without NetBIOS.
var Protocol = app.Protocol{App: flow.SMB, Transport: packet.TCP, Recognise: recognise, Open: open}

func recognise(o *app.Opening) (client packet.Side, ok bool) {
	for i, data := range o.Bytes {
		side, port := packet.Side(i), o.Flow.Key.Port[i]
		switch {
		case isMessage(data):
		case isNetBIOS(data):
			for isNetBIOS(data) {
				data = wire(data).from(sessionHeader + int(data[3]))
			}
		case !o.FromStart && (port == 445 || port == 139):
			// The middle of a large transfer has nothing to be told by.
			return side.Peer(), true
		}
		if !isMessage(data) {
			continue
		}
		h := wire(data[sessionHeader:])
		switch {
		case h[0] == version1 && len(h) > flags1:
			return sideOfClient(side, h[flags1]&reply1 != 0), true
		case h[0] == version2 && len(h) > flags2:
			return sideOfClient(side, h[flags2]&reply2 != 0), true
		case h[0] < version2:
			return o.Client, true
		}
	}
	return 0, false
}

func sideOfClient(sender packet.Side, isReply bool) packet.Side {
	if isReply {
		return sender.Peer()
	}
	return sender
}

// request awaits its response.
type request struct {
	// event is nil for reads and writes, which are logged once for each file.
	event *event.SMB
	file  *handle
	// at and size say what a read asked for.
	at   int64
	size int
}

func (r *request) held() int {
	held := entryOverhead
	if e := r.event; e != nil {
		held += len(e.Filename) + len(e.Share) + len(e.RenamedTo)
		if e.Negotiation != nil || e.NTLM != nil {
			held += 3 * maxHead
		}
	}
	return held
}

type share struct {
	name   string
	isPipe bool
}

// conn is one connection.
type conn struct {
	out     app.Sink
	client  packet.Side
	readers [2]reader
	// inStep says which sides' framing is known.
	inStep, heard [2]bool
	// missed counts the gaps that may have taken whole commands.
	missed int

	dialect string
	count   uint64
	pending *table[uint64, request]
	handles *table[string, *handle]
	trees   *table[origin, share]
	// latest is the last file that was opened, which reads must be for if their requests are unseen.
	latest *handle
	// transfers holds those that are under way, in the order in which they began.
	transfers *table[*transfer, struct{}]
	held      int
}

// table is bounded. Its owner is told of every entry that leaves, whether it is removed or the table is full.
type table[K comparable, V any] = simplelru.LRU[K, V]

func newTable[K comparable, V any](size int, leave func(K, V)) *table[K, V] {
	t, _ := simplelru.NewLRU(size, leave) // Only a size below 1 fails.
	return t
}

func open(client packet.Side, out app.Sink) app.Stream {
	c := &conn{out: out, client: client, dialect: "unknown", held: connOverhead}
	for side := range c.readers {
		c.readers[side] = reader{conn: c, from: packet.Side(side), want: sessionHeader}
	}
	c.pending = newTable(maxPending, func(_ uint64, r request) {
		if c.held -= r.held(); r.event != nil {
			c.emit(r.event)
		}
	})
	c.handles = newTable(maxHandles, func(_ string, h *handle) {
		c.held -= entryOverhead + len(h.name)
		h.finish(false)
	})
	c.trees = newTable(maxTrees, func(_ origin, s share) { c.held -= entryOverhead + len(s.name) })
	c.transfers = newTable(maxHandles, func(t *transfer, _ struct{}) { t.handOver() })
	return c
}

func (c *conn) emit(e *event.SMB) {
	e.Dialect = c.dialect
	c.out.Event(c.client, e)
}

// origin is what every command's header says. Each session numbers its trees by itself.
type origin struct {
	session uint64
	tree    uint32
}

func (c *conn) newEvent(command string, o origin) *event.SMB {
	c.count++
	return &event.SMB{ID: c.count - 1, Command: command, SessionID: o.session, TreeID: o.tree}
}

// await records a request. Its event is logged when it leaves the table.
func (c *conn) await(key uint64, r request) {
	c.pending.Remove(key)
	if c.held += r.held(); c.pending.Add(key, r) && c.heard[c.client.Peer()] {
		c.out.Oddity(oddity.SMBTooMany)
	}
}

// answer calls interpret with the request, which is zero if it was not seen, and then logs it.
func (c *conn) answer(key uint64, status uint32, interpret func(request)) {
	r, _ := c.pending.Peek(key)
	if r.event != nil {
		r.event.Status, r.event.Answered = status, true
	}
	held := r.held()
	interpret(r)
	if c.pending.Contains(key) {
		c.held += r.held() - held
		c.pending.Remove(key)
	}
}

func (c *conn) connectTree(o origin, e *event.SMB, shareType string) {
	s := share{isPipe: shareType == "PIPE"}
	if e != nil {
		e.TreeID, e.ShareType, s.name = o.tree, shareType, e.Share
	}
	c.trees.Remove(o)
	c.trees.Add(o, s)
	c.held += entryOverhead + len(s.name)
}

var dispositions = [...]string{"FILE_SUPERSEDE", "FILE_OPEN", "FILE_CREATE", "FILE_OPEN_IF", "FILE_OVERWRITE", "FILE_OVERWRITE_IF"}

// describeOpen fills in the event of a request to open a file, and returns the file.
func (c *conn) describeOpen(e *event.SMB, name string, disposition, options uint32) *handle {
	const deleteOnClose = 0x1000
	e.Filename, e.Disposition, e.DeleteOnClose = name, "UNKNOWN", options&deleteOnClose != 0
	if disposition < uint32(len(dispositions)) {
		e.Disposition = dispositions[disposition]
	}
	h := c.newHandle(origin{e.SessionID, e.TreeID})
	h.name = name
	return h
}

func (c *conn) Data(from packet.Side, data []byte) {
	c.heard[from] = true
	c.readers[from].read(data)
}

func (c *conn) Gap(from packet.Side, size int64) { c.readers[from].gap(size) }
func (c *conn) End(packet.Side)                  {}
func (c *conn) Done() bool                       { return false }
func (c *conn) Held() int                        { return c.held + cap(c.readers[0].head) + cap(c.readers[1].head) }

// Close goes from the oldest to the newest, since Purge would go in random order.
func (c *conn) Close() {
	for c.transfers.Len() > 0 {
		c.transfers.RemoveOldest()
	}
	for c.pending.Len() > 0 {
		c.pending.RemoveOldest()
	}
}
