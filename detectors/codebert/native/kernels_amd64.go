package native

// The kernels check no bounds. Strides and counts are in elements. Their plain twins are in the tests.

const (
	// multiplyPanel works on tileTokens rows of panelOutputs.
	tileTokens, panelOutputs = 4, 80
	// multiplyTile works on tileQueries rows of panelKeys, which is also the width of a head.
	tileQueries, panelKeys = 8, headWidth
)

// normalize gives each row a mean of 0 and a variance of 1, and then applies n.
//
//go:noescape
func normalize(out, in *float32, rows int, n *norm)

// strongest replaces the first row with the maximum of each column.
//
//go:noescape
func strongest(table *float32, rows int)

// extent returns the least and the greatest of zero and the numbers, which are a multiple of 32.
//
//go:noescape
func extent(in *float32, count int) (low, high float32)

// quantize writes the byte nearest to in/step + zero for each number. They are a multiple of 16.
//
//go:noescape
func quantize(out *uint8, in *float32, count int, step float32, zero int32)

// multiplyPanel writes, or adds, a panel's outputs for each row of bytes that quantize made, in whole tiles.
//
//go:noescape
func multiplyPanel(out *float32, outStride int, in *uint8, rows, inputs int, matrix *int8, p *panel, step float32, zero int32, add bool)

// multiplyTile writes the product of a, of tileQueries × depth, and b, of depth × panelKeys.
//
//go:noescape
func multiplyTile(out *float32, outStride int, a *float32, aStride int, b *float32, bStride, depth int)

// softmax replaces the first count numbers x in each of tileQueries rows by shares in proportion to
// 2 to the power of x*scale + bias[column-row]. It spoils the rest of each row's last 16.
//
//go:noescape
func softmax(table *float32, stride, count int, bias *float32, scale float32)
