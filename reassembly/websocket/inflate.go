package websocket

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"

	"weir/reassembly/spool"
)

const (
	// window is how far back deflate can refer, also into earlier messages.
	window = 32 << 10
	// ending is what senders leave off each message, and then a last block (RFC 7692, 7.2.2).
	ending = "\x00\x00\xff\xff" + "\x01\x00\x00\xff\xff"
)

type inflater struct {
	input  bufio.Reader
	output io.Reader
	buffer [window]byte
}

var inflaters = sync.Pool{New: func() any { return &inflater{output: flate.NewReader(nil)} }}

// deflated is one side's messages under permessage-deflate.
type deflated struct {
	message spool.Buffer
	// history is the end of what was inflated since the last loss.
	history []byte
}

// inflate lends out the content of the message, and forgets it. ok is set if that was all of it.
func (d *deflated) inflate(whole bool, disk spool.Disk, out func([]byte)) (ok bool) {
	defer d.message.Reset()
	err := d.message.Finish(disk)
	if whole && err == nil && d.message.Size() == 0 {
		return true
	}
	source := d.message.Reader()
	if whole {
		source = io.MultiReader(source, strings.NewReader(ending))
	}
	i := inflaters.Get().(*inflater)
	defer inflaters.Put(i)
	if i.input.Reset(source); err == nil {
		err = i.output.(flate.Resetter).Reset(&i.input, d.history)
	}
	for err == nil {
		var n int
		n, err = i.output.Read(i.buffer[:])
		if len(d.history)+n > 2*window {
			d.history = append(d.history[:0], d.history[len(d.history)-window:]...)
		}
		d.history = append(d.history, i.buffer[:n]...)
		out(i.buffer[:n])
	}
	if ok = whole && errors.Is(err, io.EOF); !ok {
		// A reference to what was lost must fail, rather than give other bytes.
		d.history = nil
	}
	return ok
}

func (d *deflated) held() int { return d.message.Held() + cap(d.history) }
