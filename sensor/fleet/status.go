package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"weir/sensor/fleet/link"
	"weir/sensor/fleet/work"
)

// PrintStatus says which workers there are, and what the server holds.
func PrintStatus(out io.Writer, session *link.Session) error {
	var roster work.Roster
	var offers []work.Offer
	workers := 0
	following, stop := context.WithCancel(session)
	defer stop()
	err := roster.Follow(following, session, func() {
		offers, workers = roster.Offers(), roster.Workers()
		stop()
	})
	verdicts, unknown := session.Verdicts.Status(session)
	if err = errors.Join(err, unknown); err != nil {
		return err
	}
	fmt.Fprintf(out, "Workers: %d.\n", workers)
	for _, offer := range offers {
		fmt.Fprintf(out, "  %d with %s %s\n", offer.Workers, offer.Description.Name, offer.Description.Model)
	}
	stream := session.Events.CachedInfo()
	_, err = fmt.Fprintf(out, "Jobs in the queue: %d.\nShared verdicts: %d (%s).\nEvents in the stream: %s, in %d messages.\n",
		session.Work.CachedInfo().State.Msgs, verdicts.Values(), humanize.Bytes(verdicts.Bytes()), humanize.Bytes(stream.State.Bytes), stream.State.Msgs)
	return err
}
