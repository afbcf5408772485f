/**
 * Node finishes these built-ins in a later pass of the event loop, where a replay could deliver a
 * timer or a result ahead of them. These versions need only microtasks, so they end within the step.
 */

type Source = Response | Promise<Response>;
type Imports = WebAssembly.Imports | undefined;

/** A `FormData` or a `Request` reads its blobs through this too. */
function stream(this: Blob): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableByteStreamController): Promise<void> => {
    if (this.size > 0) controller.enqueue(await this.bytes());
    controller.close();
    controller.byobRequest?.respond(0);
  };
  return new ReadableStream({ type: "bytes", pull });
}

function compile(bytes: BufferSource, options?: object): Promise<WebAssembly.Module> {
  return Promise.try(() => Reflect.construct(WebAssembly.Module, [bytes, options]) as object);
}

async function instantiate(
  source: BufferSource,
  imports: Imports,
  options?: object,
): Promise<unknown> {
  if (source instanceof WebAssembly.Module) return new WebAssembly.Instance(source, imports);
  const module = await compile(source, options);
  return { module, instance: new WebAssembly.Instance(module, imports) };
}

async function compileStreaming(response: Source, options?: object): Promise<unknown> {
  return compile(await (await response).arrayBuffer(), options);
}

async function instantiateStreaming(
  response: Source,
  imports: Imports,
  options?: object,
): Promise<unknown> {
  return instantiate(await (await response).arrayBuffer(), imports, options);
}

/** Replaces them in the whole process. Returns a function that puts Node's back. */
export function keepBuiltInsInStep(): () => void {
  const undo = [
    replace(Blob.prototype, { stream }),
    replace(WebAssembly, { compile, instantiate, compileStreaming, instantiateStreaming }),
  ];
  return () => undo.forEach((putBack) => putBack());
}

function replace(owner: object, members: object): () => void {
  const originals = Object.keys(members).map((name) => [name, Reflect.get(owner, name) as unknown]);
  Object.assign(owner, members);
  return () => void Object.assign(owner, Object.fromEntries(originals));
}
