#include "catalog/recipes.h"

#include <algorithm>

namespace topdown {
namespace {

class RecipeMaker {
 public:
  RecipeMaker(Compiler& compiler, const RecipeDefinition& definition)
      : compiler_(compiler),
        definition_(definition),
        scope_{{&compiler.sources().own}, &definition.metrics} {}

  std::optional<Recipe> make() {
    Recipe bare{.name = definition_.name, .rung = *definition_.rung, .source = definition_.source};
    try {
      if (definition_.only_if && !holds(definition_.only_if)) return std::nullopt;
      if (holds(definition_.unless)) throw Unavailable(definition_.because);
      Recipe recipe = bare;
      if (holds(definition_.estimate_if)) recipe.quality = Quality::kEstimate;
      recipe.rung == Rung::kStalls ? add_stalls(recipe) : add_slots(recipe);
      return recipe;
    } catch (const Unavailable& refusal) {
      bare.unusable = refusal.what();
      return bare;
    }
  }

 private:
  bool holds(const std::optional<Expression>& condition) {
    return condition && compiler_.holds(*condition, scope_);
  }

  // Only the metric's own Quality counts: by using an event, a recipe vouches for it.
  std::optional<Formula> formula(std::string_view name, Quality& quality) {
    const auto found = definition_.metrics.find(std::string(name));
    if (found == definition_.metrics.end()) return std::nullopt;
    Formula compiled = compiler_.metric(found->first, found->second, scope_).formula;
    quality = std::max(quality, found->second.quality);
    return compiled;
  }

  // Either stage is worth having without the other.
  void add_stalls(Recipe& recipe) {
    std::string reason;
    for (std::size_t stage = 0; stage < kCount<Stage>; ++stage) {
      try {
        recipe.stalls[stage] = formula(kNames<Stage>[stage], recipe.quality);
      } catch (const Unavailable& refusal) {
        if (reason.empty()) reason = refusal.what();
      }
    }
    if (!recipe.stalls[0] && !recipe.stalls[1]) throw Unavailable(reason);
    recipe.no_level2 = "stalled cycles have no level 2";
  }

  void add_slots(Recipe& recipe) {
    recipe.slots = formula(kTotalSlots, recipe.quality);
    for (std::size_t category = 0; category < kCount<Category>; ++category) {
      recipe.level1[category] = formula(kNames<Category>[category], recipe.quality);
    }
    std::string reason = "the catalog has no level 2 formulas for this core";
    for (std::size_t parent = 0; parent < kCount<Category>; ++parent) {
      try {
        add_children(recipe, parent);
      } catch (const Unavailable& refusal) {
        reason = refusal.what();
      }
    }
    if (std::none_of(recipe.level2.begin(), recipe.level2.end(),
                     [](const auto& child) { return child.has_value(); })) {
      recipe.no_level2 = reason;
    }
  }

  // All of them or none, since the parent is split among those that there are.
  void add_children(Recipe& recipe, std::size_t parent) {
    auto level2 = recipe.level2;
    Quality quality = recipe.quality;
    for (std::size_t child = 0; child < kCount<Subcategory>; ++child) {
      if (index_of(kParents[child]) != parent) continue;
      level2[child] = formula(kNames<Subcategory>[child], quality);
    }
    recipe.level2 = level2;
    recipe.level2_quality[parent] = quality;
  }

  Compiler& compiler_;
  const RecipeDefinition& definition_;
  Scope scope_;
};

}  // namespace

std::vector<Recipe> compile_recipes(Compiler& compiler) {
  std::vector<Recipe> recipes;
  for (const auto& definition : compiler.sources().own.recipes) {
    if (auto recipe = RecipeMaker(compiler, definition).make()) {
      recipes.push_back(*std::move(recipe));
    }
  }
  // Within a rung, the recipe of the lower folder knows the core better.
  std::reverse(recipes.begin(), recipes.end());
  std::stable_sort(recipes.begin(), recipes.end(),
                   [](const Recipe& a, const Recipe& b) { return a.rung < b.rung; });
  return recipes;
}

}  // namespace topdown
