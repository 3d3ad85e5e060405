// Package native runs the built-in student without ONNX Runtime, on processors with AVX-512 VNNI.
// On so small a network, most of that library's time goes to starting and to passing tensors on.
//
// It takes the weights from the student's ONNX graph, and follows Student in
// weir_training/transformer/student.py, with each dense layer's input rounded to eight bits as in
// the graph. Sums are taken in another order, so a logit differs by that rounding's noise.
package native
