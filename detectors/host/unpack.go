package host

import (
	"cmp"
	"context"
	"os"
	"time"

	"weir/detectors/plugin"
)

// Receiver takes the members of a file.
type Receiver interface {
	// Begin is called before each attempt. It drops what an earlier one brought, and returns
	// how many bytes it would take at most.
	Begin() (room int64)
	// Take gets the next piece, and reports whether it wants more. It must not keep the data.
	Take(*plugin.Piece) bool
}

// Unpack has the detector send a file's members to receiver. spooled is nil or holds the content.
// The fault is empty, or a Failure's Reason. As with Judge, a file is blamed only if it fails alone.
func (d *Detector) Unpack(ctx context.Context, file *plugin.File, spooled *os.File, receiver Receiver) (fault string) {
	w := work{batch: &plugin.Batch{Files: []*plugin.File{file}}, spooled: []*os.File{spooled}}
	for _, slots := range []int64{1, d.slotCount} {
		if d.slots.Acquire(ctx, slots) != nil {
			return Cancelled
		}
		fault = d.unpack(ctx, w, receiver)
		if d.slots.Release(slots); fault == "" || isFinal(fault) {
			return fault
		}
	}
	d.supervisor.failed(fault)
	d.failures.Add(1)
	return fault
}

func (d *Detector) unpack(ctx context.Context, w work, receiver Receiver) (fault string) {
	room := receiver.Begin()
	allowance := w.allowance(d.deadline) + time.Duration(float64(d.deadline)*float64(room)/unpackedPerDeadline)
	return d.attempt(ctx, w, allowance, func(call context.Context, p *process, offered *plugin.Batch) error {
		var breach error
		err := plugin.ReceivePieces(call, p.detector, offered.Files[0], func(piece *plugin.Piece) bool {
			breach = checkReason(piece.NotInspected)
			return breach == nil && receiver.Take(piece)
		})
		return cmp.Or(breach, err)
	})
}
