// Package publish copies files for someone to change, and later brings those changes back to the
// original folder, which other people may have changed meanwhile.
//
// [Copy] makes the copy, and returns an [Index] of it. [Job.Publish] compares the copy with the
// index, and applies each difference to the original folder. It keeps these promises:
//   - Each file is always whole, in its old version or its new one.
//   - A version that someone else wrote is never replaced. The change becomes a [Conflict].
//   - A file that is replaced or deleted is moved to [Job].Old, and never removed.
//   - Publishing can be repeated after a kill or an error, and then does what is left.
//   - What was published is on disk when Publish returns.
//   - No symbolic link is followed, in either folder.
//
// A file is replaced by exchanging it with the new version, and checking afterwards what came out.
// If the disk cannot exchange two names, the old file is moved away first, and its name is empty
// for a moment.
package publish
