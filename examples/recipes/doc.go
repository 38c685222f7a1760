// Package recipes holds the code of docs/recipes.md, so that tests can run it.
// It is there to be read and copied, and exports nothing.
//
// For brevity the recipes leave their intermediate results to the collector.
// A loop should free them, or pass ops.Into.
package recipes
