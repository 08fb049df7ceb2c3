# Renders assets/demo.gif: cargo build --release && vhs demo.tape
Output assets/demo.gif

Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set Width 1120
Set Height 590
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

# The first one's messages, its dearest, and why.
Enter
Sleep 2s
Type "d"
Sleep 2s
Enter
Sleep 3s
Escape

# The output that other ways of counting miss.
Sleep 300ms
Type "u"
Sleep 1s
Type@900ms "nn"
Sleep 1s
Escape
Sleep 2s
Type "u"

# Tokens by kind, then only the free and local sessions.
Type "b"
Sleep 2s
Type "b"
Type "z"
Sleep 3s
Type "z"

# Where the money went.
Type "6"
Sleep 4s

# The same logs counted three ways.
Type "5"
Sleep 4s
