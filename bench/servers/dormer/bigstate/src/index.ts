import { DeltaState, OnEvent, type Context, type Event } from "dormer";
import { initialItems } from "../../../../lib/spec.mjs";

interface Catalog {
  items: { id: number; rev: number; text: string }[];
}

class CatalogState extends DeltaState<Catalog> {
  static override shared = ["items"];

  protected defaults(): Catalog {
    return { items: initialItems() };
  }
}

export default class Bigstate {
  static State = CatalogState;

  @OnEvent("change")
  change({ payload }: Event<{ index: number; text: string }>, ctx: Context<Catalog>): void {
    const item = ctx.state.items[payload.index];
    item.rev += 1;
    item.text = payload.text;
  }
}
