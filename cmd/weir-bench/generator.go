package main

import (
	"errors"
	"os"
	"time"

	"weir/sensor/live/lab"
)

// generator puts conversations between the client and the server on the span port, as their mirror
// would. Two real TCP stacks would take the processor time that is being measured.
type generator struct {
	link   *os.File
	frames [][]byte
}

// openMirror returns the link that leads to the span port.
func openMirror(n *lab.Network) (link *os.File, err error) {
	// The workloads' addresses become the hosts' own.
	err = errors.Join(n.Client.Run("ip route replace local 10.0.0.0/8 dev lo"), n.Server.Run("ip route replace local 198.18.0.0/24 dev lo"))
	if err == nil {
		n.Server.Do(func() { link, err = lab.RawLink("mirror0") })
	}
	return link, err
}

func newGenerator(n *lab.Network, w workload, size int) (g *generator, err error) {
	g = &generator{}
	w.frames(size, func(frame []byte) { g.frames = append(g.frames, frame) })
	g.link, err = openMirror(n)
	return g, err
}

// send repeats the frames for a time, and returns the rate that it reached.
func (g *generator) send(rate float64, duration time.Duration) (reached float64, err error) {
	sent := 0
	reached, err = pace(g.link, rate, func(elapsed time.Duration) []byte {
		if elapsed >= duration {
			return nil
		}
		frame := g.frames[sent%len(g.frames)]
		sent++
		renumber(frame)
		return frame
	})
	// The next trial begins at the first frame, so all must be on the same lap.
	for _, frame := range g.frames[sent%len(g.frames):] {
		renumber(frame)
	}
	return reached, err
}

// pace sends frames until next returns nil. It keeps up a rate, in bits a second, as well as it can, and returns the one that it reached.
func pace(link *os.File, rate float64, next func(elapsed time.Duration) []byte) (reached float64, err error) {
	const burst = 16
	var bits float64
	var elapsed time.Duration
	for i, start := 0, time.Now(); ; i++ {
		if i%burst == 0 {
			elapsed = time.Since(start)
			if ahead := time.Duration(bits/rate*1e9) - elapsed; ahead > time.Millisecond {
				time.Sleep(ahead)
			}
		}
		frame := next(elapsed)
		if frame == nil {
			return bits / elapsed.Seconds(), nil
		}
		if _, err := link.Write(frame); err != nil {
			return 0, err
		}
		bits += float64(8 * len(frame))
	}
}

// renumber gives the frame another client for the next lap, so that its connection is a new one.
func renumber(frame []byte) {
	const sourceAt, destinationAt = 26, 30
	client := frame[destinationAt:]
	if frame[sourceAt] == 10 {
		client = frame[sourceAt:]
	}
	client[1] += 7
}
