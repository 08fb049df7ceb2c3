# Renders assets/demo.gif: cargo build --release && vhs demo.tape
Output assets/demo.gif

Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set Width 1120
Set Height 620
Set Padding 16
Set Framerate 10
Set Theme "Catppuccin Mocha"

Hide
Type "PATH=$PWD/target/release:$PATH; clear; tallytop --demo"
Enter
Sleep 1s
Show

# The running sessions stand on top, each with its state, context and rate.
Sleep 5s

# The first one's context, what it did, and its costliest call.
Enter
Sleep 1s
Type "d"
Sleep 3s

# Where the money went, and what was avoidable.
Type "6"
Sleep 5s

# The costliest single additions of the costliest source.
Enter
Sleep 4s
Escape
Sleep 500ms

# The costliest prompts.
Type "t"
Sleep 4s
