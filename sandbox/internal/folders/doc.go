// Package folders makes the writable places of a Linux sandbox behave like ordinary folders. Each is
// a mount, so the kernel refuses to remove one, and to rename a file from one to another. The
// launcher carries those calls out in the kernel's place.
//
// It only ever does what a command could do by copying and deleting. A call that it does not carry
// out goes on to the kernel, which refuses it.
package folders
