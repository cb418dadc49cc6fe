// The build makes xterm.js and xterm.css here, from the distribution's package.
declare const library: any;
export default library;
