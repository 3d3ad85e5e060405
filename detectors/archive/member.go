package archive

import (
	"errors"
	"io"
	"math"
	"sync"
)

// A Visitor is shown each member that is not empty. The member is valid until the visitor returns.
type Visitor func(*Member)

// Member is one file in a container.
type Member struct {
	// Name is hostile text, and may be empty.
	Name string
	// Size is the length of the whole content where the format leaves no doubt of it, and 0 elsewhere.
	Size int64

	// next is what has been unpacked but not written, and err what follows it.
	next   []byte
	err    error
	rest   io.Reader
	buffer *[bufferSize]byte
}

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Head returns the first 32 KiB of the content or more, if it has that many. It must come before WriteTo.
func (m *Member) Head() []byte { return m.next }

// WriteTo streams the content to w, once. With an error only its start was written, which is still worth
// inspecting but does not have the member's hash. Unless the error is w's, the budget records it.
func (m *Member) WriteTo(w io.Writer) (written int64, _ error) { return m.WriteStart(w, math.MaxInt64) }

// WriteStart is WriteTo, but stops soon after it has written least bytes.
func (m *Member) WriteStart(w io.Writer, least int64) (written int64, _ error) {
	for ; len(m.next) > 0 && written < least; m.advance() {
		n, err := w.Write(m.next)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, m.failure()
}

// advance unpacks more. It leaves next empty only at the end.
func (m *Member) advance() {
	for m.next = nil; len(m.next) < bufferSize && m.err == nil; {
		var n int
		n, m.err = m.rest.Read(m.buffer[len(m.next):])
		m.next = m.buffer[:len(m.next)+n]
	}
}

func (m *Member) failure() error {
	if errors.Is(m.err, io.EOF) {
		return nil
	}
	return m.err
}

// Offer shows a member of another kind of container, such as a PDF, to visit, and charges it to the budget.
// It reports whether the budget admitted the member. If content fails with a Reason, that is the one recorded.
func (b *Budget) Offer(name string, content io.Reader, visit Visitor) bool {
	return b.offer(&Member{Name: name, rest: metered{content, b}}, visit)
}

// offerStored offers content with no copy. end is io.EOF, or the reason why there is no more.
func (b *Budget) offerStored(name string, content []byte, end error, visit Visitor) bool {
	admitted := b.offer(&Member{Name: name, next: content, err: end}, visit)
	b.spend(len(content))
	return admitted
}

// offer charges no bytes.
func (b *Budget) offer(m *Member, visit Visitor) bool {
	if !b.admit() {
		return false
	}
	if m.rest != nil {
		m.buffer = buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(m.buffer)
		m.advance()
	}
	// The end of a long name has the extension.
	if m.Name = m.Name[max(0, len(m.Name)-255):]; len(m.next) > 0 {
		visit(m)
	}
	if err := m.failure(); err != nil {
		b.fail(err)
	}
	return true
}
