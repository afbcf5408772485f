export const DEFAULT_PORT = 5135;
export const DEFAULT_HOST = "127.0.0.1";
