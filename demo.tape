# Takes the README's pictures: cargo build --release && vhs demo.tape
Output target/demo.gif

Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set Width 1120
Set Height 440
Set Padding 16
Set Theme "Catppuccin Mocha"

Type "PATH=$PWD/target/release:$PATH; clear; tallytop --demo"
Enter
Sleep 3s
Screenshot assets/sessions.png

# Limits opens on the fullest limit, and p leads on to the week.
Type "7p"
Sleep 2s
Screenshot assets/limits.png

Type "6"
Sleep 2s
Screenshot assets/why.png
Sleep 1s
