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

# Three sessions are spending.
Sleep 4s

# The dearest message of the first one, and why.
Enter
Sleep 2s
Type "d"
Sleep 2s
Enter
Sleep 3s
Escape

# Messages whose first line undercounts output.
Sleep 300ms
Type "u"
Sleep 1s
Type@900ms "nn"
Sleep 1s
Escape
Sleep 2s
Type "u"

# Free and local sessions.
Type "z"
Sleep 3s
Type "z"

# The same logs counted three ways.
Type "5"
Sleep 4s
